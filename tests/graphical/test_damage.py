import numpy as np

from tests.pipeline.test_damage import damage


def test_each_kind_of_damaged_file_is_made_again_and_old_work_goes(exomes, tmp_path):
    def tables():
        return {path.name: path.read_bytes() for path in tmp_path.glob("*.tsv")}

    def work():
        return sorted(tmp_path.glob("work/graph/*"))

    exomes.run(tmp_path, phased=True)
    sound, files, rng = tables(), work(), np.random.default_rng(0)
    kinds = {path.name.split("-")[0] if "-" in path.name else "genes": path for path in files}
    assert len(kinds) > 6
    for path in [*kinds.values(), tmp_path / "associations.tsv"]:
        damage(path, rng.choice(["zeroed", "cut", "missing"]))
        exomes.run(tmp_path, phased=True)
        assert tables() == sound and work() == files
    exomes.run(tmp_path, phased=True, covariate=["age"])
    assert len(work()) == len(files) and work() != files
