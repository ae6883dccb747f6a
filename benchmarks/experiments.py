"""How often simulated experiments, looked at every day, reach the wrong verdict and the right one."""

from benchmarks.common import Targets
from tests.experiments import fixed_size, trial_rates

TRIALS = 1000


def main():
    with Targets() as targets:
        for members, control_share, spread in ((2000, 0.5, 1.0), (2000, 0.1, 1.5), (300, 0.5, 2.0)):
            rates = trial_rates(TRIALS, members, 0.0, control_share=control_share, spread=spread, persistence=0.5)
            name = f"identical arms called different: {members} members, control {control_share}, spread {spread}"
            targets.check(name, rates.was_called, at_most=0.05)
        for lift in (0.1, 0.3):
            for persistence in (1.0, 0.0):
                rates = trial_rates(TRIALS, members := 3 * fixed_size(lift), lift, persistence=persistence)
                name = f"a lift of {lift}, {members:,} members, persistence {persistence}"
                targets.check(f"{name}: inside every interval", rates.was_covered, at_least=0.95)
                targets.check(f"{name}: found", rates.was_found, at_least=0.8)


if __name__ == "__main__":
    main()
