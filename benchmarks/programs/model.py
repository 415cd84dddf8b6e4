"""Training and comparing two scikit-learn models."""

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

features, labels = load_breast_cancer(return_X_y=True, as_frame=True)
train, test, train_labels, test_labels = train_test_split(features, labels, random_state=0)
models = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(50, random_state=0),
}
scores = {}
for name, model in models.items():
    scores[name] = cross_val_score(model, train, train_labels, cv=3).mean()
best = models[max(scores, key=scores.get)]
best.fit(train, train_labels)
predicted = best.predict(test)
print(scores)
print(confusion_matrix(test_labels, predicted))
