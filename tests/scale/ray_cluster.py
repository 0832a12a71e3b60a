"""Run two Ray nodes on loopback until standard input closes. Prints the address and their ids."""

import json
import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# With the dashboard and usage statistics off, its process still asks for cloud metadata.
Node.start_api_server = lambda *arguments, **options: None

cluster = Cluster()
try:
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    node["include_log_monitor"] = False
    nodes = [
        cluster.add_node(**node, include_dashboard=False, no_monitor=True, temp_dir=sys.argv[1]),
        cluster.add_node(**node),
    ]
    raylets = [each.all_processes["raylet"][0].process.pid for each in nodes]
    print(json.dumps([cluster.address, raylets]), flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
