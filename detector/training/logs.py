"""The same rows as JSON lines and as TensorBoard events."""

import json
import time
from pathlib import Path
from typing import Any

from tensorboardX.proto.event_pb2 import Event
from tensorboardX.proto.summary_pb2 import Summary
from tensorboardX.record_writer import RecordWriter

from detector.training.run_folder import write_whole
from detector.weights import run_files

Row = dict[str, Any]


class RunLog:
    def __init__(self, folder: Path, step: int) -> None:
        """Rows after `step`, where the run starts, are dropped: those steps are about to be made again."""
        rows = [row for row in run_files.read_log(folder) if row["step"] <= step]
        write_whole(folder / run_files.LOG, "".join(json.dumps(row) + "\n" for row in rows))
        self._lines = (folder / run_files.LOG).open("a", encoding="utf-8")

        board = folder / run_files.TENSORBOARD
        board.mkdir(exist_ok=True)
        for old in board.glob("events.out.tfevents.*.detector"):
            old.unlink()
        self._events = RecordWriter(str(board / f"events.out.tfevents.{int(time.time())}.detector"))
        self._events.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        for row in rows:
            self._write_event(row)

    def write(self, row: Row) -> None:
        row = row | {"time": round(time.time(), 3)}
        self._lines.write(json.dumps(row) + "\n")
        self._write_event(row)
        self._lines.flush()
        self._events.flush()

    def close(self) -> None:
        self._lines.close()
        self._events.close()

    def _write_event(self, row: Row) -> None:
        figures = {tag: value for tag, value in row.items() if tag not in ("step", "time") and value is not None}
        summary = Summary(value=[Summary.Value(tag=tag, simple_value=value) for tag, value in figures.items()])
        self._events.write(Event(wall_time=row["time"], step=row["step"], summary=summary).SerializeToString())
