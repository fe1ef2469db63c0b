# NOT RUN: this file is checked against Ray's schema, but has never been started on AWS.
#
# An on-demand head, and up to eight spot workers that start for a sweep and end five minutes after
# it. The head costs money until `ray down`, which also deletes its disk. In this folder, with
# boto3 installed and AWS credentials set:
#
#   ray up cluster-aws.yaml
#   dctppdc submit cluster-aws.yaml sweeps/mnist_dct.yaml
#   ray down cluster-aws.yaml

# ---- Edit the region, and the image: Ubuntu Server 24.04 for x86-64 in that region. ----
provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
available_node_types:
  head:
    node_config: &machine
      ImageId: <image id>
      InstanceType: m7a.xlarge
      BlockDeviceMappings: [{DeviceName: /dev/sda1, Ebs: {VolumeSize: 60, VolumeType: gp3}}]
    resources: {CPU: 2} # of four; the others search and keep the record
  spot:
    min_workers: 0
    max_workers: 8
    node_config:
      <<: *machine
      InstanceType: c7a.4xlarge
      InstanceMarketOptions: {MarketType: spot}
    resources: {}
# ---- The rest works as it is. ----

cluster_name: dctppdc-aws
auth_mode: token
auth:
  ssh_user: ubuntu
head_node_type: head
max_workers: 8
idle_timeout_minutes: 5

file_mounts:
  ~/.dctppdc/project/dctppdc: dctppdc
  ~/.dctppdc/project/pyproject.toml: pyproject.toml
  ~/.dctppdc/project/constraints.txt: constraints.txt
rsync_exclude: [__pycache__]

setup_commands: [] # in place of Ray's, which install a nightly build
head_setup_commands:
  - python3 ~/.dctppdc/project/dctppdc/cluster/install.py --also boto3 # for the autoscaler
worker_setup_commands:
  - python3 ~/.dctppdc/project/dctppdc/cluster/install.py

head_start_ray_commands:
  - . ~/.dctppdc/project/dctppdc/cluster/node.sh && ray stop
  - >-
    . ~/.dctppdc/project/dctppdc/cluster/node.sh &&
    ray start --head --port=6379 --node-ip-address=$NODE_IP --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - . ~/.dctppdc/project/dctppdc/cluster/node.sh && ray stop
  - >-
    . ~/.dctppdc/project/dctppdc/cluster/node.sh &&
    ray start --address=$RAY_HEAD_IP:6379 --node-ip-address=$NODE_IP
