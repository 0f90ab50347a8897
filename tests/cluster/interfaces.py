"""Which interface a job of several hosts listens on.

usage: interfaces.py BUILD
"""

import unittest

from harness import BUILD
from namespaces import ADDRESSES, ClusterTest, require

LISTENING = BUILD / "tests/cluster/listening"

# A bridge states the speed of all its ports together, so libfabric lists this one first.
CONTAINER_BRIDGE = """link add docker0 type bridge
address add 172.17.0.1/16 dev docker0
link set docker0 up
""" + "".join(f"""link add port{i} type veth peer guest{i}
link set port{i} master docker0 up
link set guest{i} up
""" for i in range(2))


class Interfaces(ClusterTest):
    def listens_on(self, commands: str) -> set[str]:
        self.on("alpha", "ip", "-batch", "-", feed=commands)
        return set(self.on("alpha", "env", "FI_PROVIDER=tcp", LISTENING).split())

    def test_the_bridge_of_a_container_engine_is_passed_over(self) -> None:
        self.assertEqual(self.listens_on(CONTAINER_BRIDGE), {ADDRESSES["alpha"]})

    def test_also_for_an_address_of_ipv6(self) -> None:
        commands = CONTAINER_BRIDGE + "address flush dev cable\naddress add 2001:db8::1/64 dev cable nodad\n"
        self.assertEqual(self.listens_on(commands), {"2001:db8::1"})

    def test_a_bridge_counts_if_it_has_the_address_of_the_host_or_its_default_route(self) -> None:
        commands = CONTAINER_BRIDGE + "address flush dev cable\naddress add 198.51.100.1/24 dev cable\n"
        self.assertEqual(self.listens_on(commands), {"198.51.100.1"})
        self.assertEqual(self.listens_on("route add default via 172.17.0.2\n"), {"172.17.0.1"})
        commands = f"address flush dev docker0\naddress add {ADDRESSES['alpha']}/24 dev docker0\n"
        self.assertEqual(self.listens_on(commands), {ADDRESSES["alpha"]})


if __name__ == "__main__":
    require()
    unittest.main()
