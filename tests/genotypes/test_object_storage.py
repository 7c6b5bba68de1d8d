"""Import from and to S3, against a mock on loopback."""

import os
import subprocess
import sys

import boto3
import pytest
from moto.server import ThreadedMotoServer

from gwfm.pipeline.core.importing import import_genotypes
from tests.genotypes.panels import as_bed, as_vcf

# In a process of its own, as fsspec keeps the first connection that a process makes.
SCRIPT = """
import pytest
from gwfm.errors import InputError
from gwfm.io.remote import fingerprint
from gwfm import import_genotypes
from gwfm.store.folder import Folder

url = "s3://bucket/store"
store = import_genotypes("s3://bucket/in/chr*", url, chunk_variants=8)
unread = type(store)(url, store.manifest)
assert import_genotypes("s3://bucket/in/chr*", url) is store
assert "etag" in fingerprint("s3://bucket/in/chr1.bed")
print(import_genotypes(url, "copy").digest)
print(import_genotypes("s3://bucket/in/all.vcz", url).n_variants)
assert len(Folder(url).names()) == 3
with pytest.raises(InputError, match="not a gwfm genotype store"):
    import_genotypes(url, "s3://bucket/in")
with pytest.raises(InputError, match="does not exist"):
    import_genotypes("s3://bucket/in/absent.bed", url)
with pytest.raises(InputError, match="missing"):
    unread.dosages(0, 51)
"""


@pytest.fixture
def endpoint():
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


def test_files_and_stores_on_s3(panel, endpoint, shell, tmp_path, monkeypatch):
    folder = tmp_path / "in"
    folder.mkdir()
    as_bed(panel.take(range(23)), folder / "chr1")
    as_vcf(panel.take(range(23, 51)), folder / "chr2.vcf")
    whole = as_bed(panel, folder / "all")
    shell(folder, "bio2zarr plink2zarr convert all all.vcz")
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "test")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "test")
    client = boto3.Session().client("s3", region_name="us-east-1", endpoint_url=endpoint)
    client.create_bucket(Bucket="bucket")
    for path in folder.rglob("*"):
        if path.is_file():
            client.put_object(
                Bucket="bucket", Key=str(path.relative_to(tmp_path)), Body=path.read_bytes()
            )
    printed = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, text=True)
    assert printed.split() == [import_genotypes(whole, tmp_path / "local").digest, "51"]
