# Your own machines as one Ray cluster. In this folder:
#
#   ray up cluster.yaml
#   dctppdc submit cluster.yaml sweeps/mnist_dct.yaml
#   ray down cluster.yaml
#
# Each machine needs Linux, sshd, rsync and the same minor version of Python, 3.11 or later.
# See docs/cluster.md.

# ---- Edit the four values in angle brackets. ----
provider:
  type: local
  head_ip: <head address>
  worker_ips: [<worker address>, <another worker address>]
auth:
  ssh_user: <user>
  ssh_private_key: <key file> # Ray copies it to the head, so make one for this purpose
# ---- The rest works as it is. ----

cluster_name: dctppdc
auth_mode: token

file_mounts:
  ~/.dctppdc/project/dctppdc: dctppdc
  ~/.dctppdc/project/pyproject.toml: pyproject.toml
  ~/.dctppdc/project/constraints.txt: constraints.txt
rsync_exclude: [__pycache__]

setup_commands:
  # Takes pip's options, such as --index-url URL, and --also PACKAGE for what your model needs.
  - python3 ~/.dctppdc/project/dctppdc/cluster/install.py

head_start_ray_commands:
  - . ~/.dctppdc/project/dctppdc/cluster/node.sh && ray stop
  # The autoscaler's notes outlive it, and would keep it from starting the workers again.
  - rm -f "${RAY_TMPDIR:-${TMPDIR:-/tmp}}"/ray/cluster-*.state
  # The default autoscaler, v2, starts one worker too few on a fixed list of machines. A worker
  # that is switched off is awaited for ever, since one that was given up is never tried again.
  - >-
    . ~/.dctppdc/project/dctppdc/cluster/node.sh &&
    RAY_enable_autoscaler_v2=0 AUTOSCALER_NODE_START_WAIT_S=inf
    ray start --head --port=6379 --node-ip-address=$NODE_IP --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - . ~/.dctppdc/project/dctppdc/cluster/node.sh && ray stop
  # A log monitor would wait for the head for ever, and so outlive `ray down`.
  - >-
    . ~/.dctppdc/project/dctppdc/cluster/node.sh &&
    ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$NODE_IP --include-log-monitor=false
  - nohup setsid -f ~/.dctppdc/venv/bin/python -P -m dctppdc.cluster.reap </dev/null &>/dev/null
