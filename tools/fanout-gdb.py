"""Commands for gdb that show fanout's coroutines, in a live process or a core file.

    (gdb) source /usr/share/fanout/fanout-gdb.py
    (gdb) fanout coroutines      lists them, each with a number
    (gdb) fanout backtrace 3     prints the stack of one
    (gdb) fanout backtrace       prints every stack

The program needs its symbol table, but no debug information. Nothing in it is changed.
"""

from typing import NamedTuple

import gdb
import gdb.unwinder

# Positions in words, of LoopRegistration and of CoroutineInfo. Each begins with its two links.
LOOP_COROUTINES = 2
COROUTINE_PLACE, COROUTINE_FRAME, COROUTINE_ROUTE = 2, 3, 4

# The program counter, the stack pointer and the frame pointer, in the order of Fiber::Frame.
REGISTERS = {"i386:x86-64": ("rip", "rsp", "rbp"), "aarch64": ("pc", "sp", "x29")}


class Coroutine(NamedTuple):
    loop: int
    place: str
    route: str
    registers: tuple

    def __str__(self):
        words = [f"loop {self.loop}", "suspended" if self.registers[0] else "running"]
        if self.place:
            words.append(f"started at {self.place}")
        if self.route:
            words.append(f"for {self.route}")
        return ", ".join(words)


def pointer_to(name, address):
    return gdb.Value(address).cast(gdb.lookup_type(name).pointer())


def word_at(address, index=0):
    return int(pointer_to("unsigned long", address)[index])


def text_at(address):
    return pointer_to("char", address).string(errors="replace")


def members(head):
    """The items of a fanout::internal::List. A list that a crash has damaged may go in circles."""
    seen = {head}
    link = word_at(head)
    while link not in seen:
        seen.add(link)
        following = word_at(link)
        if not following:
            print("The rest of a loop's coroutines are missing from this core file.")
            return
        yield link
        link = following


def describe_place(place):
    """A std::source_location points to its file, its function and its line."""
    if not place:
        return ""
    return f"{text_at(word_at(place))}:{int(pointer_to('unsigned int', place + 16)[0])}"


def all_coroutines():
    try:
        loops = word_at(int(gdb.parse_and_eval("(unsigned long)&fanout_loops_for_debugger")))
    except gdb.error as error:
        raise gdb.GdbError(f"This needs a process or a core file of a program that uses fanout "
                           f"and is not stripped: {error}") from error
    for number, loop in enumerate(members(loops) if loops else [], start=1):
        for info in members(word_at(loop, LOOP_COROUTINES)):
            frame = word_at(info, COROUTINE_FRAME)
            yield Coroutine(number, describe_place(word_at(info, COROUTINE_PLACE)),
                            text_at(info + 8 * COROUTINE_ROUTE),
                            tuple(word_at(frame, i) for i in range(3)))


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class CoroutineUnwinder(gdb.unwinder.Unwinder):
    """Tells gdb that the thread's innermost frame was called from a coroutine's suspended frame.

    Setting the thread's registers would be simpler, but a core file's cannot be set.
    """

    def __init__(self):
        super().__init__("fanout")
        self.registers = None

    def __call__(self, pending):
        if self.registers is None or pending.level() != 0:
            return None
        names = REGISTERS[pending.architecture().name()]
        # With its caller's stack pointer, gdb does not take the jump between stacks for damage.
        word = gdb.lookup_type("unsigned long")
        info = pending.create_unwind_info(
            FrameId(gdb.Value(self.registers[1]).cast(word), pending.read_register(names[0])))
        for name, value in zip(names, self.registers):
            info.add_saved_register(name, gdb.Value(value).cast(word))
        return info


UNWINDER = CoroutineUnwinder()
gdb.unwinder.register_unwinder(None, UNWINDER, replace=True)


def describe_frame(frame):
    line = frame.find_sal()
    place = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
    return (frame.name() or hex(frame.pc())) + place


def stack_of(coroutine):
    UNWINDER.registers = coroutine.registers
    gdb.invalidate_cached_frames()
    try:
        frame = gdb.newest_frame()
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        frames = []
        frame = frame.older()
        while frame is not None and frame.name() != "make_fcontext":
            frames.append(describe_frame(frame))
            frame = frame.older()
        return frames
    finally:
        UNWINDER.registers = None
        gdb.invalidate_cached_frames()


class Prefix(gdb.Command):
    """Shows fanout's coroutines."""

    def __init__(self):
        super().__init__("fanout", gdb.COMMAND_STACK, prefix=True)


class ListCoroutines(gdb.Command):
    """Lists the coroutines of every loop: where each was started, and for which route."""

    def __init__(self):
        super().__init__("fanout coroutines", gdb.COMMAND_STACK)

    def invoke(self, _argument, _from_tty):
        coroutines = list(all_coroutines())
        for number, coroutine in enumerate(coroutines, start=1):
            print(f"{number}: {coroutine}")
        if not coroutines:
            print("No coroutines.")


class Backtrace(gdb.Command):
    """fanout backtrace [NUMBER]: prints the stack of one coroutine, or of all."""

    def __init__(self):
        super().__init__("fanout backtrace", gdb.COMMAND_STACK)

    def invoke(self, argument, _from_tty):
        chosen = [(number, coroutine) for number, coroutine in enumerate(all_coroutines(), start=1)
                  if argument in ("", str(number))]
        if argument and not chosen:
            raise gdb.GdbError(f"There is no coroutine {argument}; see `fanout coroutines`.")
        for number, coroutine in chosen:
            print(f"{number}: {coroutine}")
            if not coroutine.registers[0]:
                print("  Its stack is its thread's; see `thread apply all backtrace`.")
                continue
            for depth, frame in enumerate(stack_of(coroutine)):
                print(f"  #{depth} {frame}")


Prefix()
ListCoroutines()
Backtrace()
