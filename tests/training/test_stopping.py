"""However a run is stopped, the same command brings it to the same bits."""

import signal
from unittest.mock import patch

import pytest

from detector import RunError
from detector.errors import Interrupted
from detector.training import loop
from detector.training.stopping import catching_signals
from detector.weights.run_files import checkpoint_steps
from tests.training.runs import assert_same_run, checkpoint, logged, train


def test_ctrl_c_saves_and_gives_the_signals_back(stopped_by_ctrl_c):
    folder, stop = stopped_by_ctrl_c
    assert stop.exit_code == 130 and "Saved step 6" in str(stop)
    assert checkpoint_steps(folder) == [3, 6] and not (folder / "metrics.json").exists()
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_second_ctrl_c_stops_at_once():
    with catching_signals() as request:
        signal.raise_signal(signal.SIGINT)
        assert request.signal_number == signal.SIGINT
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)


def test_sigterm_then_sigkill_change_no_bit(processes, tmp_path, undisturbed):
    folder = tmp_path / "run"
    worker = processes.start(folder, "--pause-at=1", exact=True)
    worker.wait_for_pause()
    with pytest.raises(RunError, match="Another process is training"):
        train(folder)
    worker.process.terminate()
    assert "Saved step 1 and stopped" in worker.expect(143)
    assert checkpoint(folder, 1)

    worker = processes.start(folder, "--pause-at=7", exact=True)  # the checkpoint of step 6 has only just begun
    worker.wait_for_pause()
    worker.process.kill()
    assert "from step 1." in worker.expect(-signal.SIGKILL)
    assert logged(folder)[-1][0] == 7 > checkpoint_steps(folder)[-1]

    train(folder)
    assert_same_run(folder, undisturbed)


def test_an_evaluation_that_was_cut_short_is_made_up(halfway, undisturbed):
    run_over = loop.run_over

    def stopped(*arguments, **options):
        signal.raise_signal(signal.SIGTERM)
        return run_over(*arguments, **options)

    with patch.object(loop, "run_over", stopped), pytest.raises(Interrupted, match="Saved step 12"):
        train(halfway)
    assert logged(halfway, "eval/voc12") == []
    train(halfway)
    assert_same_run(halfway, undisturbed)
    assert logged(halfway, "eval/voc12") == logged(undisturbed, "eval/voc12")
