"""Tunes the options of `mlfq` for the least mean latency: python3 tune.py [TRIALS]"""

import statistics
import sys

import optuna

import sofrito


def mean_us(policy: str, first_seed: int) -> float:
    keys = {"rate": 3500, "jobs": 500, "seed": first_seed}
    records = sofrito.sweep("light", [policy], keys=keys, seeds=2, database="tuning.db")
    return statistics.fmean(record["mean_us"] for record in records)


def spec(quantum_us: int, slots: int) -> str:
    return f"mlfq:quantum={quantum_us}us,slots={slots}"


def objective(trial: optuna.Trial) -> float:
    quantum_us = trial.suggest_int("quantum_us", 50, 5000, log=True)
    return mean_us(spec(quantum_us, trial.suggest_int("slots", 2, 32, log=True)), first_seed=1)


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=1))
study.optimize(objective, n_trials=int(sys.argv[1]) if len(sys.argv) > 1 else 30)

# The best trial was partly lucky, so it is judged on seeds that the search never saw.
for policy in "mlfq", spec(**study.best_params):
    print(f"{policy}: a mean latency of {mean_us(policy, first_seed=101):.0f} us")
