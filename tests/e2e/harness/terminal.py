"""A program on a pseudo-terminal of its own, as a person would run it."""

import contextlib
import fcntl
import os
import select
import struct
import termios

from .waiting import wait_for


class Terminal:
    def __init__(self, rows=24, columns=80):
        self.keyboard, self.line = os.openpty()
        self.shown = b""
        self.resize(rows, columns)
        self.usual_modes = self.modes()

    def close(self):
        os.close(self.keyboard)
        os.close(self.line)

    def start(self, processes, *argv, **options):
        return processes.start("setsid", "--ctty", *argv, stdin=self.line, stdout=self.line,
                               stderr=self.line, **options)

    def resize(self, rows, columns):
        fcntl.ioctl(self.keyboard, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.line)

    def is_as_usual(self):
        return self.modes() == self.usual_modes

    def wait_raw(self):
        wait_for(lambda: not self.modes()[3] & termios.ICANON)

    def type(self, text):
        os.write(self.keyboard, text.encode())

    def screen(self):
        output = select.poll()  # select() takes no descriptor past 1023
        output.register(self.keyboard, select.POLLIN)
        while output.poll(0):
            self.shown += os.read(self.keyboard, 65536)
        return self.shown.decode(errors="replace")

    def wait_shown(self, text):
        wait_for(lambda: text in self.screen(), f"{text!r} on the terminal")


@contextlib.contextmanager
def answering(answer):
    """Gives a terminal for a program's input, at which that has been typed."""
    keyboard, line = os.openpty()
    try:
        os.write(keyboard, answer.encode())
        yield line
    finally:
        os.close(line)
        os.close(keyboard)
