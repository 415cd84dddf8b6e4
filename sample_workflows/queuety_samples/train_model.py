"""pandas and scikit-learn: tables and a fitted model in the state.

The functions know nothing of queuety. Unfold a table to see its columns, and the model to see its
weights. To compare two models, edit `strength` at the start, run on, and press B.
"""

import queuety

try:
    import pandas as pd
    from sklearn.datasets import load_wine
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import train_test_split
    from sklearn.pipeline import Pipeline, make_pipeline
    from sklearn.preprocessing import StandardScaler
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("This sample needs more: pip install pandas scikit-learn pyarrow") from error


def load() -> pd.DataFrame:
    return load_wine(as_frame=True).frame


def add_features(wines: pd.DataFrame) -> pd.DataFrame:
    return wines.assign(phenol_share=wines["flavanoids"] / wines["total_phenols"]).drop(columns="ash")


def split(wines: pd.DataFrame) -> dict[str, pd.DataFrame]:
    train, test = train_test_split(wines, test_size=0.4, random_state=0)
    return {"train": train, "test": test}


def fit(train: pd.DataFrame, strength: float) -> Pipeline:
    model = make_pipeline(StandardScaler(), LogisticRegression(C=strength))
    return model.fit(train.drop(columns="target"), train["target"])


def score(model: Pipeline, test: pd.DataFrame) -> dict[str, object]:
    guesses = model.predict(test.drop(columns="target"))
    return {
        "accuracy": model.score(test.drop(columns="target"), test["target"]),
        "mistakes": test[guesses != test["target"]],
    }


workflow = (
    queuety.workflow("train_model")
    .then(queuety.step(load, output="wines"))
    .then(queuety.step(add_features, output="wines"))
    .then(queuety.step(split))
    .then(queuety.step(fit, output="model"))
    .then(queuety.step(score))
    .prune_state_after(2)
)

if __name__ == "__main__":
    run = workflow.dispatch({"strength": 0.01})
    print(f"The model is right about {run.data['accuracy']:.0%} of the wines.")
