"""A host's management controller: OpenIPMI's simulator, on loopback."""

from .ports import free_port

USER, PASSWORD = "tenure", "s3cret-pw"

LAN = """
name "bmc"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "/bin/sh {directory}/chassis"
user 2 true "{user}" "{password}" admin 10 md5
"""

COMMANDS = """
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
mc_enable 0x20
"""

# The simulator calls this with `get power` or `set power 0`. The host is on until `off` exists.
CHASSIS = """
cd {directory}
if [ "$1" = set ]; then touch ordered; elif [ -e off ]; then echo power:0; else echo power:1; fi
"""


def bmc_files(directory, port):
    values = {"directory": directory, "port": port, "user": USER, "password": PASSWORD}
    return {"lan.conf": LAN.format(**values), "commands": COMMANDS,
            "chassis": CHASSIS.format(**values)}


def bmc_argv(directory):
    return ["/usr/bin/ipmi_sim", "-n", "-p", "-c", f"{directory}/lan.conf",
            "-f", f"{directory}/commands", "-s", str(directory)]


class Bmc:
    """It only notes an order to switch off. The test cuts the power, and then says so."""

    def __init__(self, processes, directory):
        self.directory, self.port = directory, free_port()
        for name, text in bmc_files(directory, self.port).items():
            (directory / name).write_text(text)
        processes.start(*bmc_argv(directory))

    def was_ordered_off(self):
        return (self.directory / "ordered").exists()

    def show_off(self):
        (self.directory / "off").touch()
