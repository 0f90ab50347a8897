"""Which provider and which cards a job takes, and what it says when they fail.

usage: devices.py BUILD
"""

import unittest

from harness import MPIEXEC, JobTest
from workouts import WORKOUT, Report, reports, standin

INFINIBAND = "IB-0xfe80000000000000"


def cards(*fabrics_and_states: str) -> str:
    """Their PCI addresses are in no machine, so all are equally near."""
    return " ".join(f"card{number},{text.split()[0]},fff0:0{number}:00.0,{text.split()[1]}"
                    for number, text in enumerate(fabrics_and_states))


def cards_used(report: Report) -> set[int]:
    return {number for number in range(3) if report.counts[f"card{number}"]}


class Devices(JobTest):
    def run_job(self, environment: dict[str, str], threads: int = 1, ranks: int = 2) -> list[Report]:
        return reports(self.succeeds(MPIEXEC, "-n", ranks, WORKOUT, threads, env=environment))

    def test_the_ranks_of_a_host_and_the_threads_of_a_rank_take_the_cards_in_turn(self) -> None:
        two = standin("cxi", CARDS=cards("cxi up", "cxi up"))
        self.assertEqual([cards_used(report) for report in self.run_job(two | {"STRAND_ENDPOINTS": "1"})], [{0}, {1}])
        self.assertEqual([cards_used(report) for report in self.run_job(two, threads=4)], [{0, 1}, {0, 1}])

    def test_cards_that_are_down_or_on_another_network_are_left_alone(self) -> None:
        three = standin("verbs", CARDS=cards(f"{INFINIBAND} down", f"{INFINIBAND} up", "IB-0xfec0000000000001 up"))
        self.assertEqual([cards_used(report) for report in self.run_job(three, threads=3)], [{1}, {1}])

    def test_a_card_counts_once_although_verbs_lists_it_twice(self) -> None:
        for report in self.run_job(standin("verbs") | {"FI_OFI_RXM_USE_SRX": "1"}, threads=2):
            self.assertEqual(report.provider, "verbs;ofi_rxm")

    def test_tcp_comes_before_providers_without_their_hardware(self) -> None:
        for profile, name in ("psm3-ethernet", "psm3"), ("verbs-rxd", "verbs"):
            self.assertRegex(self.run_job(standin(profile))[0].provider, "^tcp")
            self.assertRegex(self.run_job(standin(profile) | {"FI_PROVIDER": name})[0].provider, name)

    def test_a_provider_that_does_not_open_gives_way_unless_it_was_asked_for(self) -> None:
        broken = standin("cxi", BROKEN=1)
        done = self.succeeds(MPIEXEC, "-n", 2, WORKOUT, 1, env=broken)
        self.assertRegex(reports(done)[0].provider, "^tcp")
        self.assertRegex(done.error, "^strand: the network is tcp.*, because .*fi_domain failed on cxi[^\n]*\n$")
        self.fails(None, "fi_domain failed on cxi", MPIEXEC, "-n", 2, WORKOUT, 1, env=broken | {"FI_PROVIDER": "cxi"})

    def test_the_ranks_of_a_host_divide_the_contexts_of_its_card(self) -> None:
        """Omni-Path has 160."""
        self.assertEqual({report.counts["limit"] for report in self.run_job(standin("opx"), ranks=11)}, {160 // 11})

    def test_iwarp_carries_no_puts(self) -> None:
        """Its writes complete before they have arrived."""
        for report in self.run_job(standin("verbs", CARDS=cards("Ethernet-iWARP up"))):
            self.assertEqual((report.provider, report.counts["writes"]), ("verbs;ofi_rxm", 0))

    def test_the_card_serves_the_atomics_of_ranks_that_share_a_node(self) -> None:
        nodes = standin("cxi") | {"STRAND_TRANSPORT": "auto", "STRAND_SIMULATED_NODES": "2"}
        for report in self.run_job(nodes, threads=2, ranks=4):
            self.assertGreaterEqual(report.counts["atomics"], 24)

    def test_a_failed_read_leaves_its_message_to_frames(self) -> None:
        self.run_job(standin("verbs", FAIL_COMPLETION=1))

    def test_a_failed_put_ends_the_job_with_the_words_of_the_provider(self) -> None:
        self.fails(None, "rank [01] is lost on the network: .*the stand-in's card dropped the transfer",
                   MPIEXEC, "-n", 2, WORKOUT, 1, env=standin("verbs", FAIL_COMPLETION=2))


if __name__ == "__main__":
    unittest.main()
