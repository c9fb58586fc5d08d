"""Tuned linear models from scikit-learn, and the preparations that suit each kind of data.

A preparation maps all rows and the training ones to a Gram matrix. It uses none of distmarker's code.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.svm import SVC

STRENGTHS = {"C": np.logspace(-2, 2, 9)}


def gram(x, training):
    """Of the rows less their training mean, scaled to a mean diagonal of 1."""
    x = x - x[training].mean(0)
    products = (x @ x.T).astype(float)
    return products / products.diagonal()[training].mean()


def standardised(x, training, limit=np.inf):
    """Gaps get the training mean, and no value lies more than `limit` SDs from it."""
    x = x[:, np.isfinite(x[training]).any(0)]
    x = np.nan_to_num(x - np.nanmean(x[training], 0), copy=False)
    sd = x[training].std(0)
    return gram((x / np.where(sd > 0, sd, np.inf)).clip(-limit, limit), training)


def matrix_roots(connectomes):
    """The upper triangle of the square root of each correlation matrix."""
    side = round((2 * connectomes.shape[1]) ** 0.5 + 0.5)
    upper, roots = np.triu_indices(side, 1), np.empty_like(connectomes)
    for row, root in zip(connectomes, roots, strict=True):
        matrix = np.eye(side, dtype="f4")
        matrix[upper] = row
        values, vectors = np.linalg.eigh(matrix, "U")
        root[:] = (vectors * np.sqrt(values.clip(0)) @ vectors.T)[upper]
    return roots


def for_intensities(x):
    x = x / x.mean(1, keepdims=True)
    return {"scaled": lambda rows: gram(x, rows), "standardised": lambda rows: standardised(x, rows)}


def for_lesions(x):
    volume, unit = np.log1p(x.sum(1, keepdims=True)), x / (np.linalg.norm(x, axis=1, keepdims=True) + 1e-9)
    return {"unit maps and log volume": lambda rows: gram(unit, rows) + gram(volume, rows)}


def for_connectomes(x):
    roots = matrix_roots(x)
    return {"standardised": lambda rows: standardised(x, rows), "matrix root": lambda rows: gram(roots, rows)}


def for_features(x):
    return {
        "standardised": lambda rows: standardised(x, rows),
        "clipped": lambda rows: standardised(x, rows, 3),
    }


def tuned(products, y, training, numeric):
    """Each model's scores of the other rows. Ridge is tuned by leave-one-out, the rest on five folds."""
    own, across, y = products[np.ix_(training, training)], products[np.ix_(~training, training)], y[training]
    values, vectors = np.linalg.eigh(own)
    kept = values > 1e-6 * values[-1]
    to_features = vectors[:, kept] / np.sqrt(values[kept])  # Features that have this Gram matrix.
    x, tested = own @ to_features, across @ to_features
    found = {"ridge": RidgeCV(np.logspace(-3, 3, 25)).fit(x, y).predict(tested)}
    if not numeric:
        folds = StratifiedKFold(5, shuffle=True, random_state=0)
        logistic = GridSearchCV(LogisticRegression(max_iter=500), STRENGTHS, scoring="neg_log_loss", cv=folds)
        svm = GridSearchCV(SVC(kernel="precomputed"), STRENGTHS, scoring="roc_auc", cv=folds)
        found["logistic"] = logistic.fit(x, y).decision_function(tested)
        found["SVM"] = svm.fit(own, y).decision_function(across)
    return found
