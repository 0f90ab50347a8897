"""Choosing a provider, and jobs that the network layer has to end with a message that names the cause."""

import unittest

from harness import BUILD, MPIEXEC, JobTest

SILENCE = BUILD / "tests/net/silence"
OFI = {"STRAND_TRANSPORT": "ofi"}


class Providers(JobTest):
    def test_a_layered_provider_with_every_buffer_registered(self) -> None:
        for program in "traffic", "one_sided":
            self.succeeds(MPIEXEC, "-n", 2, SILENCE.with_name(program),
                          env=OFI | {"FI_PROVIDER": "tcp;ofi_rxm", "STRAND_OFI_REGISTER": "always"})

    def test_the_default_provider_under_a_low_limit_on_descriptors(self) -> None:
        self.succeeds(MPIEXEC, "-n", 2, "prlimit", "--nofile=40:", SILENCE.with_name("refusals"), env=OFI)

    def test_a_silent_peer_is_named_and_a_busy_one_is_not(self) -> None:
        self.fails(None, "(?s)a busy peer was waited for.*rank 1 is lost on the network.*STRAND_NET_TIMEOUT",
                   MPIEXEC, "-n", 2, SILENCE, env=OFI | {"FI_PROVIDER": " TCP\r\n", "STRAND_NET_TIMEOUT": "2"})

    def test_an_unknown_provider_is_named(self) -> None:
        self.fails(None, "FI_PROVIDER is 'pigeon%s'", SILENCE, env=OFI | {"FI_PROVIDER": "pigeon%s"})

    def test_ranks_have_to_use_one_provider(self) -> None:
        self.fails(None, "rank [01] cannot be reached: it uses another network provider",
                   MPIEXEC, "env", "FI_PROVIDER=tcp", SILENCE, ":", "env", "FI_PROVIDER=sockets", SILENCE, env=OFI)


if __name__ == "__main__":
    unittest.main()
