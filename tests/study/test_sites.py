import pandas as pd

from distmarker.store.record import read_record


def test_a_study_harmonises_and_names_regions(study, data):
    changes = {
        "marker": {"harmonise": True},
        "validate": {"method": "svm", "site": "sex"},
        "train": {"method": "mkl", "maps": True, "atlas": str(data / "atlas.nii.gz")},
    }
    study.without_rda().rerun(**changes, enrich=None, onset=None)
    assert read_record(study.out / "mkl")["site"] == read_record(study.out / "validation")["site"] == "sex"
    assert pd.read_csv(study.out / "mkl-scores.csv")["harmonised"].all()
    assert set(study.rerun(train={"names": str(data / "atlas.csv")})) == {"mkl-maps", "report"}
    assert not pd.read_csv(study.out / "mkl-maps/regions.csv")["region"].str.isdigit().any()
