"""Starting Ray, and placing actors on it."""

import contextlib
import math
import os
from typing import Any
from unittest import mock

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from .ledger import Ledger

# With one core each, a large node would hold dozens of copies of the model.
CORES_PER_ACTOR = 4
LOOPBACK = ("127.0.0.1", "::1")


def init(address: str | None = None) -> None:
    """Joins the Ray cluster at `address` or RAY_ADDRESS, or else starts a local one.

    The local one listens on loopback alone and contacts no other host. It has no dashboard and
    reports no usage statistics.
    """
    address = address or os.environ.get("RAY_ADDRESS") or "local"
    if address != "local":
        ray.init(address)
        return

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Otherwise Ray finds the node's address by its route to 8.8.8.8, and listens on every
    # interface. The variable holds on Linux too, but this process has read it already.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    on_loopback = mock.patch("ray._private.ray_constants.ENABLE_RAY_CLUSTER", False)
    # Even with the dashboard and statistics off, this server would ask three clouds' metadata
    # services where it is running. No setting leaves it out, but Ray works without it.
    no_server = mock.patch("ray._private.services.start_api_server", return_value=(None, None))
    with contextlib.ExitStack() as patches:
        try:
            patches.enter_context(on_loopback)
            patches.enter_context(no_server)
        except (AttributeError, ImportError) as error:
            raise RuntimeError(
                f"Ray {ray.__version__} cannot be kept from contacting other hosts: start it "
                "yourself with `ray start --head`, and give auto as the address"
            ) from error
        # If Ray found a TPU, it would ask Google's metadata service about it.
        ray.init("local", include_dashboard=False, resources={"TPU": 0})


def _node_resources() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def default_cores() -> int:
    # A cluster that scales from nothing has only a head node, with no cores to lend.
    largest = max(int(node.get("CPU", 0)) for node in _node_resources())
    return min(largest, CORES_PER_ACTOR) or CORES_PER_ACTOR


def _room_on(node: dict[str, float], num_cpus: int, num_gpus: float) -> int:
    needs = {"CPU": num_cpus, "GPU": num_gpus}
    return min(math.floor(node.get(name, 0) / need) for name, need in needs.items() if need)


def room_for_actors(num_cpus: int, num_gpus: float) -> int:
    """How many fit on the nodes that the cluster has now."""
    room = sum(_room_on(node, num_cpus, num_gpus) for node in _node_resources())
    # Ray would wait for a larger node, but none can join a cluster that is on loopback.
    if room == 0 and all(node["NodeManagerAddress"] in LOOPBACK for node in ray.nodes()):
        raise ValueError(f"this machine cannot give an actor {num_cpus} CPUs and {num_gpus} GPUs")
    return room


def cores_to_reserve(num_cpus: int, num_gpus: float, actors: int | None) -> float:
    """For each actor. Ray reads and writes in tasks that wait, if need be for ever, until a whole
    core is free on some node. Without a number of actors, they may come to fill the cluster."""
    nodes = _node_resources()
    rooms = [_room_on(node, num_cpus, num_gpus) for node in nodes]
    left = (node.get("CPU", 0) - room * num_cpus for node, room in zip(nodes, rooms, strict=True))
    if not any(rooms) or (actors and actors < sum(rooms)) or max(left) >= 1:
        return num_cpus
    return math.floor((num_cpus - 1 / max(rooms)) * 1000) / 1000  # Ray refuses finer fractions.


def start_ledger() -> Any:
    """A Ledger actor on the caller's node, so that it outlives the loss of any other."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
    actor = ray.remote(num_cpus=0, max_restarts=-1, max_task_retries=-1, scheduling_strategy=here)
    return actor(Ledger).remote()
