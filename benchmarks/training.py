"""Training on the photo set, against train-then-prune at the same budget, and the floor's control.

BUDGETED_GS_DATA=... python benchmarks/training.py [--only direct pruned control]
"""

import argparse
import json
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from common import data

from budgeted_gs.fit.painter import painter_for
from budgeted_gs.progress import silent
from budgeted_gs.spool import spool_in
from budgeted_gs.train.dataset import load_dataset
from budgeted_gs.train.floor import photo_floor
from budgeted_gs.train.options import TrainOptions
from budgeted_gs.train.trainer import Trainer

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support.cartoon import write_cartoon

BUDGET, CAP = 50_000, 100_000
TARGET_DB, TARGET_SECONDS = 27, 900
PARTS = "direct", "pruned", "control"


@contextmanager
def trainer_for(dataset: Path, options: TrainOptions) -> Iterator[Trainer]:
    with tempfile.TemporaryDirectory() as scratch, spool_in(Path(scratch)) as spool:
        yield Trainer(load_dataset(dataset, options.longest_side, spool, silent), options, painter_for("auto"))


def route(photos: Path, cap: int) -> tuple[float, float]:
    """Trains at `cap`, and prunes to the budget if that is less. Both routes train for the budget's steps."""
    wall, cpu = time.perf_counter(), time.process_time()
    steps = TrainOptions().steps_for(BUDGET, 0)
    with trainer_for(photos, TrainOptions(steps=steps)) as trainer:

        def show(title: str, rows) -> tuple[float, float]:
            (psnr, ssim), seconds = trainer.held_out_quality(rows), time.perf_counter() - wall
            times = f"{seconds:.0f} s, {time.process_time() - cpu:.0f} CPU-s"
            print(f"{title} {len(rows):,}: {psnr:.2f} dB, SSIM {ssim:.3f}, {times}", flush=True)
            return psnr, seconds

        result = show("Trained at", rows := trainer.train(*trainer.start(cap), None, silent))
        return show("Pruned to", trainer.pruned(rows, BUDGET, steps // 4, silent)) if cap > BUDGET else result


def control() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        trainer_for(write_cartoon(Path(folder)), TrainOptions(steps=4000, sh_degree=0)) as trainer,
    ):
        facts = photo_floor(trainer, 16_000).as_json()
    print("Control:", ", ".join(f"{point['splats']}: {point['psnr']:.2f} dB" for point in facts.pop("points")))
    print(json.dumps(facts))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parts, missed = parser.parse_args().only, False
    if "direct" in parts:
        psnr, seconds = route(data("photos"), BUDGET)
        missed = psnr < TARGET_DB or seconds > TARGET_SECONDS
        print(f"Target: {TARGET_DB} dB in {TARGET_SECONDS} s{'  MISSED' if missed else ''}")
    if "pruned" in parts:
        route(data("photos"), CAP)
    if "control" in parts:
        control()
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
