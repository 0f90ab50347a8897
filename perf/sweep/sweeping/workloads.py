"""The kinds of work, and those that the comparison and the sweep over sizes take by default."""

from dataclasses import dataclass, replace

LAYOUTS = ("threads", "processes")
KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    pattern: str
    sharing: str
    wildcard: str = "exact"
    history: str = "fresh"
    size: int = 8
    sized: bool = True  # another size may be asked for
    faces: int = 0
    members: int = 2
    unit: str = "M/s"
    quick: bool = False
    always_processes: tuple[bool, bool] = (False, False)  # at the first ends, and at the others

    def ends(self) -> int:
        return 1 if self.name.startswith("self-") else self.members

    def ranks(self, layout: str, lanes: int) -> list[int]:
        """How many ranks hold the first ends of the lanes, the second ends, and so on."""
        return [lanes if self.always_processes[end > 0] or layout == "processes" else 1 for end in range(self.ends())]

    def figure(self, rate: float, lanes: int) -> float:
        return {"M/s": rate / 1e6, "GB/s": rate * self.size / 1e9, "us": 1e6 * lanes / rate}[self.unit]

    def at(self, size: int) -> "Workload":
        return replace(self, size=size)

    def is_one_sided(self) -> bool:
        return self.name.startswith("rma-")


WORKLOADS = [
    Workload("self-comms", "Messages to oneself, a communicator each", "both-ways", "comms", quick=True),
    Workload("self-tags", "Messages to oneself, a tag each", "both-ways", "tags", quick=True),
    Workload("self-halo-comms", "Halo to oneself, 6 faces, a communicator each", "halo", "comms", size=1024,
             faces=6, quick=True),
    Workload("self-halo-6-tags", "Halo to oneself, 6 tags each", "halo", "tags", size=1024, faces=6,
             quick=True),
    Workload("self-halo-26-tags", "Halo to oneself, 26 tags each", "halo", "tags", size=64, faces=26,
             quick=True),
    Workload("self-halo-comms-inherited", "Halo to oneself, a communicator each, which the main thread used first",
             "halo", "comms", size=1024, faces=6, history="inherited"),
    Workload("self-halo-comms-traded", "Halo to oneself, a communicator each, traded ten times", "halo", "comms",
             size=1024, faces=6, history="traded"),
    Workload("self-halo-comms-any", "Halo to oneself, a communicator each, both wildcards", "halo", "comms", "any",
             size=1024, faces=6),
    Workload("self-halo-6-tags-inherited", "Halo to oneself, 6 tags each, which the main thread used first", "halo",
             "tags", size=1024, faces=6, history="inherited"),
    Workload("self-halo-6-tags-traded", "Halo to oneself, 6 tags each, traded ten times", "halo", "tags", size=1024,
             faces=6, history="traded"),
    Workload("self-halo-moving-tags", "Halo to oneself, new tags each step", "moving-tags", "tags", size=64, faces=6),
    Workload("self-one-tag", "Messages to oneself, one tag for all", "one-tag", "nothing", size=64),
    Workload("self-improbe", "MPI_Improbe with wildcards, to oneself", "improbe", "nothing", size=64),
    Workload("halo-comms", "Halo, 6 faces, a communicator each", "halo", "comms", size=1024, faces=6, quick=True),
    Workload("halo-6-tags", "Halo, 6 tags each", "halo", "tags", size=1024, faces=6, quick=True),
    Workload("halo-26-tags", "Halo, 26 tags each", "halo", "tags", size=64, faces=26, quick=True),
    Workload("halo-moving-tags", "Halo, new tags each step", "moving-tags", "tags", size=64, faces=6),
    Workload("halo-persistent", "Halo, persistent requests", "persistent", "tags", size=1024, faces=6),
    Workload("halo-sendrecv", "Halo, MPI_Sendrecv", "sendrecv", "tags", size=1024, faces=6),
    Workload("halo-subarray", "Halo, strided subarrays", "subarray", "tags", size=1024, faces=6),
    Workload("partitioned", "Partitioned sends, both ways", "partitioned", "comms", size=512),
    Workload("rate-comms", "Message rate, a communicator each", "stream", "comms", quick=True),
    Workload("rate-tags", "Message rate, a tag each", "stream", "tags", quick=True),
    Workload("rate-peers", "Message rate, one tag to a peer each", "stream", "peers", always_processes=(False, True)),
    Workload("rate-any-source", "MPI_ANY_SOURCE, a tag each", "stream", "tags", "any-source"),
    Workload("rate-any-tag", "MPI_ANY_TAG, a communicator each", "stream", "comms", "any-tag"),
    Workload("rate-any-tag-shared", "MPI_ANY_TAG, one communicator, a peer each", "stream", "peers", "any-tag",
             always_processes=(True, False)),
    Workload("rate-both-ways", "Message rate both ways, a tag each", "both-ways", "tags"),
    Workload("rate-one-tag", "Message rate both ways, one tag for all", "one-tag", "nothing", size=64),
    Workload("rate-deep-queue", "10,000 posted receives, matched in reverse", "deep-queue", "comms"),
    Workload("poll-improbe", "MPI_Improbe with wildcards", "improbe", "nothing", size=64),
    Workload("poll-testsome", "MPI_Testsome over 1,024 receives", "testsome", "comms", size=64),
    Workload("poll-mprobe", "Ping-pong through MPI_Mprobe", "mprobe", "comms", size=64),
    Workload("latency-comms", "Ping-pong, a communicator each", "pingpong", "comms", unit="us"),
    Workload("latency-tags", "Ping-pong, a tag each", "pingpong", "tags", unit="us", quick=True),
    Workload("bandwidth-16k", "Bandwidth of 16 KiB messages", "stream", "tags", size=16384, unit="GB/s",
             sized=False),
    Workload("bandwidth-1m", "Bandwidth of 1 MiB messages", "stream", "tags", size=MIB, unit="GB/s", sized=False),
    Workload("rma-put", "MPI_Put, one window", "put", "window", quick=True),
    Workload("rma-get", "MPI_Get, one window", "get", "window"),
    Workload("rma-fetch-add", "MPI_Fetch_and_op and flush, one window", "fetch-add", "window", sized=False),
    Workload("rma-fence", "MPI_Put and fence, created windows", "fence", "comms", size=64),
    Workload("rma-accumulate", "MPI_Accumulate under a lock, created windows", "accumulate", "comms", size=64),
    Workload("coll-allreduce", "MPI_Allreduce, a communicator each", "allreduce", "comms", quick=True),
    Workload("coll-allreduce-1m", "MPI_Allreduce of 1 MiB", "allreduce", "comms", size=MIB, unit="GB/s", sized=False),
    Workload("coll-bcast", "MPI_Bcast, a communicator each", "bcast", "comms"),
    Workload("coll-bcast-turns", "MPI_Bcast, each member the root in turn", "bcast-turns", "comms", size=64),
    Workload("coll-allreduce-8-ranks", "MPI_Allreduce among eight", "allreduce", "comms", members=8),
    Workload("coll-iallreduce", "MPI_Iallreduce", "iallreduce", "comms"),
    Workload("coll-reduce", "MPI_Reduce", "reduce", "comms", size=64),
    Workload("coll-reduce-scatter", "MPI_Reduce_scatter_block", "reduce-scatter", "comms", size=64),
    Workload("coll-gather", "MPI_Gather", "gather", "comms", size=64),
    Workload("coll-scatter", "MPI_Scatter", "scatter", "comms", size=64),
    Workload("coll-allgather", "MPI_Allgather", "allgather", "comms", size=64),
    Workload("coll-alltoall", "MPI_Alltoall", "alltoall", "comms", size=64),
    Workload("coll-barrier", "MPI_Barrier", "barrier", "comms", sized=False),
    Workload("coll-split", "MPI_Comm_split and MPI_Comm_free", "split", "comms", sized=False),
]
BY_NAME = {workload.name: workload for workload in WORKLOADS}

OVER_SIZES = ["latency-tags", "rate-tags", "halo-6-tags", "poll-improbe", "rma-fence", "coll-bcast-turns",
              "coll-allreduce", "coll-alltoall"]

# The rows of --compare on each path: a workload, its lanes, and its sizes.
COMPARISON: dict[str, list[tuple[str, int, list[int]]]] = {
    "node": [
        ("latency-tags", 1, [8, 16 * KIB]),
        ("latency-tags", 8, [8]),
        ("rate-tags", 1, [8, MIB]),
        ("rate-tags", 4, [8]),
        ("rate-comms", 4, [8]),
        ("rate-any-tag", 1, [8]),
        ("rate-any-source", 4, [8]),
        ("rate-both-ways", 1, [8]),
        ("rate-deep-queue", 1, [8]),
        ("self-comms", 1, [8]),
        ("self-comms", 2, [8]),
        ("self-tags", 2, [8]),
        ("self-one-tag", 2, [64]),
        ("self-halo-6-tags", 2, [KIB]),
        ("self-improbe", 2, [64]),
        ("halo-6-tags", 1, [64, KIB, 8 * KIB, 48 * KIB, 256 * KIB]),
        ("halo-persistent", 1, [64]),
        ("partitioned", 1, [512]),
        ("poll-improbe", 1, [64]),
        ("poll-testsome", 1, [64]),
        ("poll-mprobe", 1, [64]),
        ("rma-put", 1, [8]),
        ("rma-put", 2, [8]),
        ("rma-fetch-add", 2, [8]),
        ("rma-fence", 1, [64]),
        ("rma-accumulate", 1, [64]),
        ("coll-allreduce", 1, [8, MIB]),
        ("coll-allreduce", 4, [8]),
        ("coll-allreduce-8-ranks", 1, [8]),
        ("coll-iallreduce", 1, [8]),
        ("coll-bcast-turns", 1, [64 * KIB]),
        ("coll-allgather", 1, [64]),
        ("coll-alltoall", 1, [64, 64 * KIB]),
        ("coll-split", 1, [8]),
    ],
    "tcp": [
        ("latency-tags", 1, [8]),
        ("rate-tags", 1, [8, MIB]),
        ("rate-tags", 4, [8]),
        ("halo-6-tags", 1, [KIB, 48 * KIB]),
        ("poll-improbe", 1, [64]),
        ("poll-testsome", 1, [64]),
        ("poll-mprobe", 1, [64]),
        ("rma-put", 1, [8]),
        ("coll-iallreduce", 1, [8]),
        ("coll-alltoall", 1, [64 * KIB]),
    ],
}
