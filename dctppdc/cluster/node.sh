# The environment in which a node starts Ray. The cluster files source it.
. ~/.dctppdc/venv/bin/activate
ulimit -n "$(ulimit -Hn)"

# The address at which ssh reached this machine. Ray's own guess can be 127.0.1.1.
NODE_IP=$(echo "$SSH_CONNECTION" | cut -d ' ' -f 3)

# Machines seldom agree on Python's patch level, and a sweep does not need them to.
export RAY_DEFAULT_PYTHON_VERSION_MATCH_LEVEL=minor

# Give up on a silent worker after four missed checks, not after a minute.
export RAY_health_check_period_ms=1000
export RAY_health_check_timeout_ms=3000
export RAY_health_check_failure_threshold=4

# `ray down` stops the head alone. A worker ends itself when the head has been gone this long.
export RAY_gcs_rpc_server_reconnect_timeout_s=15
