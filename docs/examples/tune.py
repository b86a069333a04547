"""Tunes the options of `srpt` for the least p99: python3 tune.py [TRIALS]"""

import statistics
import sys

import optuna

import sofrito


def p99_us(policy: str, first_seed: int) -> float:
    keys = {"rate": 4000, "jobs": 1000, "seed": first_seed}
    records = sofrito.sweep("light", [policy], keys=keys, seeds=2, database="tuning.db")
    return statistics.fmean(record["p99_us"] for record in records)


def spec(threshold: float, grain_us: int) -> str:
    return f"srpt:threshold={threshold:.0f},grain={grain_us}us+"


def objective(trial: optuna.Trial) -> float:
    threshold = trial.suggest_float("threshold", 1, 10_000, log=True)
    grain_us = trial.suggest_int("grain_us", 50, 2000, log=True)
    return p99_us(spec(threshold, grain_us), first_seed=1)


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=1))
study.optimize(objective, n_trials=int(sys.argv[1]) if len(sys.argv) > 1 else 30)

# The best trial was partly lucky, so it is judged on seeds that the search never saw.
for policy in "srpt", spec(**study.best_params):
    print(f"{policy}: a p99 of {p99_us(policy, first_seed=101):.0f} us")
