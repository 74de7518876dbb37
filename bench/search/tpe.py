"""Optuna's TPE with its defaults. Reads a job, then prints each draw and reads its score, one JSON value a line."""
import json
import sys

import optuna

optuna.logging.set_verbosity(optuna.logging.ERROR)


def draw(trial, knob, values):
    # Numbers are drawn by their place in the list, so that TPE knows their order.
    if type(values[0]) in (int, float):
        return values[trial.suggest_int(knob, 0, len(values) - 1)]
    return values[trial.suggest_categorical(knob, list(range(len(values))))]


while line := sys.stdin.readline():
    job = json.loads(line)
    space = job["space"]
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=job["seed"]))
    study.enqueue_trial({knob: space[knob].index(value) for knob, value in job["first"].items()})
    for _ in range(job["draws"]):
        trial = study.ask()
        print(json.dumps({knob: draw(trial, knob, values) for knob, values in space.items()}), flush=True)
        study.tell(trial, json.loads(sys.stdin.readline()))
