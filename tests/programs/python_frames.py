"""Makes a syscall from many kinds of frame, and prints each stack as Python itself sees it."""

import _thread
import os
import sys


def probe():
    frame, stack = os.getpgrp() and sys._getframe(), []
    while frame:
        line = frame.f_lineno if stack else frame.f_code.co_firstlineno + 1
        stack.append((frame.f_code.co_qualname, frame.f_code.co_filename, line))
        frame = frame.f_back
    seen.append(stack)


def generator():
    yield probe()
    yield from (probe() for _ in range(1))


async def coroutine():
    probe()


async def awaits():
    await coroutine()


class Thing:
    def __init__(self, last):
        if last:
            probe()


def recurse(depth):
    return recurse(depth - 1) if depth else probe()


def called_back(_):
    return max(
        0,
        probe() or 1,
    )


def in_thread(done):
    probe()
    done.release()


def run(source, file):
    exec(compile(source, file, "exec"), {"probe": probe})


seen = []
list(generator())
next(awaits().__await__(), None)
# The interpreter specializes a call that it has made often.
for count in range(100):
    Thing(count == 99)
recurse(40)
sorted([0], key=called_back)
for name in ("café", "函数", "𠀀"):
    run(f"def {name}(): probe()\n{name}()", f"/src/{name}.py")
# Each of these is freed, and the next takes its address.
for count in range(10):
    run(f"def f{count}(): probe()\nf{count}()", f"/src/{count}.py")
run("x = len('a') + 1\n" * 300 + "\n" * 5000 + "probe()", "/src/long.py")
for _ in range(3):
    done = _thread.allocate_lock()
    done.acquire()
    _thread.start_new_thread(in_thread, (done,))
    done.acquire()
if os.fork() == 0:
    seen.clear()
    probe()
else:
    os.wait()
with open("stacks", "a") as file:
    file.writelines(f"{stack!a}\n" for stack in seen)
