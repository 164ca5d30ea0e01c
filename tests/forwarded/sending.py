from scripts.devtools.forwarders import SHAPES, Line
from tests.shipper.following import HOST


class Sender:
    """A forwarder of one log. Set `offset` to 0 to rotate it."""

    def __init__(self, name, shape="filebeat", host=HOST, folder="/var/log/condor/"):
        self.host, self._path, self._shape, self.offset = host, folder + name, SHAPES[shape], 0

    def records(self, text):
        records = []
        for raw in text.encode().split(b"\n")[:-1]:
            records.append(self._shape(Line(self.host, self._path, self.offset, raw)))
            self.offset += len(raw) + 1
        return records


def write(path, records):
    with open(path, "ab") as file:
        file.write(b"".join(record + b"\n" for record in records))
    return path
