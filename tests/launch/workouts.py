"""Runs tests/fabrics/workout.c, and reads what its ranks report."""

from typing import NamedTuple

from harness import BUILD, Outcome

WORKOUT = BUILD / "tests/fabrics/workout"


class Report(NamedTuple):
    provider: str
    counts: dict[str, int]


def reports(done: Outcome) -> list[Report]:
    """In the order of the ranks."""
    found = [Report(provider, {name: int(value) for name, _, value in (word.partition("=") for word in words)})
             for provider, *words in map(str.split, done.out.splitlines())]
    return sorted(found, key=lambda report: report.counts["rank"])


def standin(profile: str, **settings: object) -> dict[str, str]:
    """The environment of a job under the stand-in. The settings' names lack their STANDIN_.

    hwloc's optional PCI plugin leaks, and is unloaded before a suppression could name it."""
    return {"LD_LIBRARY_PATH": str(BUILD / "tests/fabrics/standin"), "STRAND_TRANSPORT": "ofi",
            "HWLOC_PLUGINS_BLACKLIST": "hwloc_pci", "STANDIN_PROFILE": profile,
            } | {f"STANDIN_{name}": str(value) for name, value in settings.items()}
