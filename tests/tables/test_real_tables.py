import numpy as np
import pandas as pd

from distmarker.inputs.tables import parse_missing, read_table, unmatched


def test_every_real_table_reads_as_pandas_reads_it_also_with_decimal_commas(real_data, read):
    paths = sorted(real_data.glob("*/*.[ct]sv"))
    assert paths
    for path in paths:
        reference = pd.read_csv(path, sep="\t" if path.suffix == ".tsv" else ",")
        for table in read_table(path), read(reference.to_csv(sep=";", decimal=",", index=False)):
            assert table.columns == list(reference)
            for column in reference:
                if pd.api.types.is_numeric_dtype(reference[column]):
                    np.testing.assert_allclose(table.numbers(column), reference[column], rtol=1e-12)
                elif (reference[column] == "89+").any():
                    ages = reference[column].replace("89+", "92").astype(float)
                    read_ages = table.numbers(column, parse_missing([f"{column}=89+ as 92"]))
                    np.testing.assert_array_equal(read_ages, ages)
                else:
                    assert not table.is_numeric(column)
                    assert list(table.text(column)) == list(reference[column].fillna(""))


def test_freesurfer_joins_to_its_phenotypes(real_data):
    volumes = read_table(real_data / "freesurfer/aseg_table.tsv")
    phenotypes = read_table(real_data / "freesurfer/phenotypes.csv")
    found = unmatched(volumes.text(volumes.columns[0]), phenotypes.text("file_id"))
    assert (found.shared, found.left, found.right, found.right_rows) == (1035, (), ("no_filename",), 77)
