"""What a sweep requests starts the workers that it needs, by Ray's own scheduler."""

import pytest
import yaml
from cluster_lab import CHECKOUT
from ray.autoscaler._private.util import prepare_config
from ray.autoscaler.v2.instance_manager.config import NodeTypeConfig
from ray.autoscaler.v2.scheduler import ResourceDemandScheduler, SchedulingRequest
from ray.autoscaler.v2.utils import ResourceRequestUtil
from ray.core.generated.autoscaler_pb2 import ClusterResourceConstraint

from dctppdc.cluster.autoscaling import fitting


def aws(**more):
    """cluster-aws.yaml as the head has it. `more` has further types' cores and largest numbers."""
    config = yaml.safe_load((CHECKOUT / "cluster-aws.yaml").read_text())
    types = config["available_node_types"]
    types["spot"]["resources"] = {"CPU": 16}  # `ray up` asks AWS for a c7a.4xlarge's
    for name, (cores, most) in more.items():
        types[name] = types["spot"] | {"resources": {"CPU": cores}, "max_workers": most}
    return prepare_config(config)


def started(bundles, config):
    """The number of workers that the autoscaler would start. The head is one more node."""
    head, types = config["head_node_type"], config["available_node_types"]
    nodes = {
        name: NodeTypeConfig(
            name,
            int(name == head),
            each["max_workers"] + (name == head),
            resources=each["resources"],
        )
        for name, each in types.items()
    }
    requests = ResourceRequestUtil.group_by_count([*map(ResourceRequestUtil.make, bundles)])
    request = SchedulingRequest(
        disable_launch_config_check=True,
        node_type_configs=nodes,
        max_num_nodes=config["max_workers"] + 1,
        cluster_resource_constraints=[ClusterResourceConstraint(resource_requests=requests)],
    )
    launches = ResourceDemandScheduler().schedule(request).to_launch
    return sum(launch.count for launch in launches if launch.instance_type != head)


def trials(*jobs):
    return [{"CPU": cpus} for count, cpus in jobs for _ in range(count)]


def test_ray_starts_nothing_for_a_request_above_the_limit():
    assert [started(trials((count, 1)), aws()) for count in (130, 131)] == [8, 0]


@pytest.mark.parametrize(
    ("jobs", "workers"),
    [
        ([(2, 1)], 0),
        ([(60, 1)], 4),
        ([(131, 1)], 8),
        ([(1000, 1)], 8),  # as with `minutes`
        ([(66, 2)], 8),
        ([(1000, 3)], 8),
        ([(100, 1), (100, 1)], 8),
        ([(1000, 1), (7, 2)], 8),
        ([(70, 1), (1, 2)], 5),
    ],
)
def test_a_request_starts_the_workers_that_it_can_use(jobs, workers):
    assert started(fitting(trials(*jobs), aws()), aws()) == workers


@pytest.mark.parametrize("cpus", [1, 2, 5])
@pytest.mark.parametrize("other", [(4, 3), (4, 8), (64, 2), (0, 8)])
def test_a_large_request_starts_workers_of_several_types(cpus, other):
    config = aws(other=other)
    assert 0 < started(fitting(trials((1000, cpus)), config), config) <= 8


def test_a_list_of_machines_is_asked_for_everything():
    config = prepare_config(yaml.safe_load((CHECKOUT / "cluster.yaml").read_text()))
    assert fitting(trials((1000, 1)), config) == trials((1000, 1))
