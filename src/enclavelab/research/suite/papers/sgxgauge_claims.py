"""SGXGauge's conclusions, each with its test."""

from functools import partial

from enclavelab.research.claims import Conclusion
from enclavelab.research.suite.papers import sgxgauge_judges as judges
from enclavelab.results.analysis import PaperComparison

_WITHIN = "within a factor of 1.5"
_KEPT_ALIVE = "The paper does not say that it kept connections alive, and it fails if we do not."
_JUMP = "the step from low to medium over that from medium to high is above 1"
_LARGEST = "the largest rise from low to medium exceeds the largest from medium to high"

CONCLUSIONS: list[Conclusion[PaperComparison]] = [
    Conclusion(
        "ported-jump",
        "A port slows down abruptly as its data reaches the EPC's size, and less beyond it",
        "Table 4",
        _JUMP,
        partial(judges.mean_jumps, "ported over vanilla"),
        1.32,
        "x",
        learnt="The hash join's 8.8x would alone explain nearly all of the paper's step to "
        "medium, and none of its ports then grew by over 1.4x. Our join jumps by less, "
        "and our PageRank, B-tree and OpenSSL start to page in earnest at high. Perhaps "
        "the paper's computed for longer between faults.",
    ),
    Conclusion(
        "libos-jump",
        "So does a program under a library OS",
        "Table 4",
        _JUMP,
        partial(judges.mean_jumps, "LibOS over vanilla"),
        1.30,
        "x",
    ),
    Conclusion(
        "ported-slowdown",
        "Ports take 2.0, 3.0 and 3.4 times as long",
        "Table 4",
        f"each is {_WITHIN}",
        partial(judges.all_close, "table-4", "ported over vanilla", (2.0, 3.0, 3.4)),
        3.4,
        "x",
    ),
    Conclusion(
        "libos-slowdown",
        "Programs under a library OS take 2.0, 3.1 and 3.7 times as long",
        "Table 4",
        f"each is {_WITHIN}",
        partial(judges.all_close, "table-4", "LibOS over vanilla", (2.03, 3.13, 3.7)),
        3.7,
        "x",
    ),
    Conclusion(
        "libos-near-ported",
        "A library OS takes within about 10% of a port's time",
        "Abstract",
        "the mean ratio is 0.85 to 1.15 at every size",
        judges.libos_near_ported,
        0.9,
        "x",
        learnt="They differ most at medium. In the model a 4 GiB enclave pins 8 MiB of the EPC, "
        "so there PageRank and OpenSSL page under the library OS and hardly as ports.",
    ),
    Conclusion(
        "libos-shrinks",
        "What a library OS adds to a port shrinks as the input grows",
        "Section 5.5",
        "the mean ratio at high over that at low is below 1",
        judges.libos_shrinks,
        0.87,
        "x",
        learnt="Ours differ most at medium, where only the library OS has outgrown the EPC. At "
        "low and at high the two are about as far apart.",
    ),
    Conclusion(
        "libos-either-way",
        "A library OS helps some workloads and harms others",
        "Fig. 4",
        "one ratio to the port is below 0.95, and one above 1.05",
        judges.libos_either_way,
        unit="x",
        learnt="Only the blockchain's port pays for something that the library OS does not, and "
        "zeroing its threads' arenas costs about as much.",
    ),
    Conclusion(
        "epc-edge",
        "Crossing the EPC's size multiplies evictions by a hundred",
        "Fig. 2",
        f"the hash join's at high over those at low are {_WITHIN}",
        partial(judges.close, "fig-2", "evictions", "high", 100),
        100,
        "x",
        learnt="Beyond the EPC each pass evicts the whole table, so the figure follows the number "
        "of passes. Ours are the cited program's default of 50; the paper's page faults "
        "suggest about 240.",
    ),
    Conclusion(
        "evictions-jump",
        "A port's evictions rise most between low and medium",
        "Fig. 5b",
        _LARGEST,
        partial(judges.largest_jumps, "fig-5b"),
        75,
        "x",
    ),
    Conclusion(
        "load-backs-jump",
        "So do load-backs under a library OS",
        "Fig. 6c",
        _LARGEST,
        partial(judges.largest_jumps, "fig-6c"),
        341,
        "x",
    ),
    Conclusion(
        "tlb-jump",
        "So do a port's TLB misses, since each fault flushes the TLB",
        "Section 5.3",
        f"in modelled misses, {_LARGEST}",
        partial(judges.largest_jumps, "fig-8"),
        79,
        "x",
    ),
    Conclusion(
        "instances",
        "Enclaves that each fit in the EPC page when several run at once",
        "Section 3.2.1",
        "four small B-trees fault over 100 times as often as one",
        judges.instances,
    ),
    Conclusion(
        "connections",
        "What SGX adds to lighttpd's latency grows with the connections",
        "Fig. 3",
        "the slowdown at 256 is at least 1.5 times that at 1",
        judges.grows_with_connections,
        unit="x",
        learnt="With one connection the server waits for the client, which hides part of the "
        "enclave's cost. How much depends on the machine that made the recording.",
        fitted=_KEPT_ALIVE,
    ),
    Conclusion(
        "latency",
        "It reaches seven times vanilla's",
        "Fig. 3",
        _WITHIN,
        judges.most_latency,
        7,
        "x",
        learnt="Over half of our request is the hashing of the trusted page, which the Graphene "
        "of 2021 also did for each request. The paper does not say whether its page was "
        "trusted, or its connections kept alive; ours are, as in Graphene's example. "
        "Hashing may have been faster on its machine.",
        fitted=_KEPT_ALIVE,
    ),
    Conclusion(
        "switchless",
        "Calls without exits cut lighttpd's latency by 30%",
        "Fig. 6d",
        _WITHIN,
        judges.switchless,
        30,
        "%",
        learnt="Responders save the exits but not the hashing of the trusted page, which is over "
        "half of our request. Without it the gain would be about a half, so the paper's "
        "hashing may have been cheaper than ours.",
    ),
    Conclusion(
        "empty-evictions",
        "An empty program in a 4 GB enclave evicts a million pages",
        "Fig. 6a",
        _WITHIN,
        partial(judges.close, "fig-6a", "empty program", "evictions", 1e6),
        1e6,
    ),
    Conclusion(
        "empty-load-backs",
        "Only about 700 of them are loaded back",
        "Fig. 6a",
        _WITHIN,
        partial(judges.close, "fig-6a", "empty program", "load-backs", 700),
        700,
        learnt="Ours are an assumed size for the library OS's own pages, and the program with "
        "this machine's C library, which is read in whole. Either may have been smaller "
        "in the paper.",
    ),
    Conclusion(
        "empty-ocalls",
        "It makes about a thousand OCALLs",
        "Fig. 6a",
        _WITHIN,
        partial(judges.close, "fig-6a", "empty program", "OCALLs", 1000),
        1000,
        learnt="Ours are those that Gramine 1.9 would make to load `true`. We have not counted "
        "those of the Graphene of 2021, whose start-up may have made more.",
    ),
    Conclusion(
        "smaller-enclave",
        "A smaller enclave makes even a small program up to four times slower",
        "Section 5.4.1",
        "the blockchain is over 10% slower in 256 MiB than in 4 GiB",
        judges.smaller_enclave,
        4,
        "x",
        learnt="In the model a smaller enclave only starts with more of its pages in the EPC. "
        "Gramine's manual warns that glibc retries at each malloc once its threads' "
        "arenas do not fit. That may be the cause, but a native recording cannot show it.",
    ),
    Conclusion(
        "blockchain-tlb",
        "The blockchain's ECALLs multiply TLB misses more than any other port's paging",
        "Appendix B.1",
        "its modelled misses over vanilla's, at high, exceed every other port's",
        partial(judges.leads, "fig-8-ratio", "blockchain", 2),
        16.4,
        "x",
    ),
    Conclusion(
        "openssl-evictions",
        "The OpenSSL port evicts 389, 433 and 721 thousand pages",
        "Appendix B.2",
        f"each is {_WITHIN}",
        partial(judges.all_close, "fig-5b", "openssl", (389e3, 433e3, 721e3)),
        721e3,
        learnt="The paper's evicts about 19 pages for each page of the file at every size, which "
        "suggests several buffers that outgrow the EPC even at low. It does not describe "
        "them, and ours works on one copy in place.",
    ),
    Conclusion(
        "btree-evictions",
        "The B-tree port evicts 79, 116 and 305 thousand pages",
        "Appendix B.3",
        f"each is {_WITHIN}",
        partial(judges.all_close, "fig-5b", "btree", (79e3, 116e3, 305e3)),
        305e3,
        learnt="Ours passes over a table of elements as the cited program does. At low the "
        "evictions come from building and zeroing the heap, whose size the paper does not "
        "give.",
    ),
    Conclusion(
        "hashjoin-faults",
        "The hash join multiplies page faults most",
        "Appendix B.4",
        "its faults for each page used, at high, exceed every other port's",
        partial(judges.leads, "fig-8-faults", "hashjoin", 2),
        32.9,
        "x",
    ),
    Conclusion(
        "bfs-flat",
        "BFS is hardly affected by the size of its input",
        "Appendix B.5",
        "its three slowdowns are within 25% of each other",
        judges.bfs_is_flat,
        unit="x",
    ),
    Conclusion(
        "pagerank-tlb",
        "PageRank's own TLB misses hide SGX's as its input grows",
        "Appendix B.6",
        "its modelled misses over vanilla's are fewer at high than at low",
        judges.pagerank_hides,
        0.35,
        "x",
        learnt="The paper's PageRank faults as often at every size, so its data may have been on "
        "one side of the EPC's size throughout. Ours crosses it at high, and each fault "
        "flushes the TLB.",
    ),
    Conclusion(
        "after-start-up",
        "Once it has started, a library OS pages as the port does",
        "Fig. 9",
        f"the B-tree's evictions at high are {_WITHIN} of the port's",
        judges.converges,
        unit="x",
        learnt="A 4 GiB enclave pins 8 MiB of the EPC, so the library OS has less room than the "
        "port, and faults more just beyond the EPC's size.",
    ),
    Conclusion(
        "plain-files",
        "A library OS costs file reads 33% and writes 36%",
        "Fig. 10",
        f"each share of bandwidth lost is {_WITHIN}",
        judges.plain_files,
        36,
        "%",
        learnt="The model adds the same copy to a read and to a write, so the share lost follows "
        "the speed of this machine's page cache, where writes are several times slower "
        "than reads. The paper gives no speeds in its text.",
    ),
    Conclusion(
        "encrypted-files",
        "Encrypting the file makes that 98% and 95%: 50 and 20 times as long",
        "Fig. 10",
        f"each slowdown is {_WITHIN}",
        judges.encrypted_files,
        20,
        "x",
        learnt="The Graphene of 2021 did for each 4 KiB what the model prices: one AES-GCM and "
        "one OCALL, through a cache of 48 nodes. The slowdown is that cost over the speed "
        "of this machine's page cache, which may be far from the paper's. Its rounded "
        "98% is anything from 40x to 67x.",
    ),
    Conclusion(
        "encrypted-ocalls",
        "An encrypted file takes far more OCALLs",
        "Fig. 10d",
        "over twice as many as a plain one",
        judges.encrypted_calls,
        unit="x",
    ),
    Conclusion(
        "eviction-time",
        "An eviction takes 12,000 cycles, 16% more than a load-back, in batches of 16",
        "Appendix A",
        "timed by probes in the driver",
        judges.hardware("The price of a fault and the size of a batch are inputs of the model."),
        12_000,
        "cycles",
    ),
    Conclusion(
        "counters",
        "Page-walk cycles, stalls and cache misses rise with the TLB misses",
        "Table 4",
        "counted by hardware",
        judges.hardware("The model has no cycles of page walks or stalls."),
    ),
    Conclusion(
        "switchless-tlb",
        "Calls without exits avoid 60% of lighttpd's TLB misses",
        "Section 5.6",
        "counted by hardware",
        judges.hardware("The recorder cannot see the misses that so small a program has natively."),
        60,
        "%",
    ),
    Conclusion(
        "what-explains",
        "Paging and TLB counters explain run time best",
        "Table 5",
        "a regression on hardware counters",
        judges.hardware("A regression on modelled counts would only give back the model's prices."),
    ),
]
