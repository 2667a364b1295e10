"""A prediction with stacks, of functions with awkward names."""

from enclavelab.results.stacks import Frame, Function, Stack, Stacks
from views import changed, released

SCRIPT = "<script>"
AWKWARD = "=1+[red]a;b\n\x1b[2J</script><img src=x onerror=alert(1)>\udcff"
FRAMES = [
    Frame(name="main", module="app", file="/src/app.c", line=3),
    Frame(name="save", module="app", file="/src/app.c", line=12),
    Frame(name="save", module="app", file="/src/app.c", line=14),
    Frame(name=SCRIPT, module="app", file="/src/page.c", line=7),
    Frame(name=AWKWARD, module="app"),
    Frame(name="__write", module="libc.so.6", own=False),
]


def stack(frames, event, **milliseconds):
    added = {cause: each / 1e3 for cause, each in milliseconds.items()}
    return Stack(frames=frames, event=event, added_cpu_seconds=added)


def function(frame, milliseconds, event, cause="transitions"):
    return Function(
        **FRAMES[frame].model_dump(exclude={"language"}),
        added_cpu_seconds=milliseconds / 1e3,
        share=milliseconds / 100,
        cause=cause,
        event=event,
    )


def with_stacks(stacks=None, frames=FRAMES, notes=()):
    """Its stacks add 100 ms, apart from one that saves time."""
    stacks = stacks or [
        stack([0, 2, 5], "write", transitions=30),
        stack([0, 1, 5], "write", transitions=12, library_os=-2),
        stack([5], "write", transitions=25),
        stack([0, 3], "page access", paging=15),
        stack([0, 3, 3], "read", transitions=5),
        stack([0, 4], "clock read", transitions=10),
        stack([0], "getpid", library_os=-1),
    ]
    table = Stacks(
        frames=frames, stacks=stacks, without_stack={"paging": 0.005}, samples=99, notes=list(notes)
    )
    functions = [
        function(2, 40, "write"),
        function(5, 25, "write"),
        function(3, 20, "page access", "paging"),
        function(4, 10, "clock read"),
    ]
    return changed(released("prediction"), stacks=table, functions=functions)
