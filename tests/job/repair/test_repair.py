import random
import shutil
from collections import Counter
from contextlib import closing

import pytest
from msgspec.structs import replace

from egor_scrapy.errors import BadInput, Damaged, JobInUse, NewerFormat
from egor_scrapy.job.reading import READER_VERSION
from egor_scrapy.job.repair.rebuild import repair
from egor_scrapy.job.repair.scan import scan
from egor_scrapy.job.store.entry import Entry, to_rows
from egor_scrapy.job.store.listfile import ListWriter
from egor_scrapy.job.store.manifest import read_manifest, write_manifest
from egor_scrapy.job.store.writer import JobWriter
from egor_scrapy.planner.tasks import Limits
from egor_scrapy.rules.options import Options
from tests.commands import records
from tests.job.store.disk import kills, power_cuts, restore
from tests.planner.simulation import Graph, add, crawl, entries, fetched, problems, shrink

GRAPH = Graph.random(random.Random(3), hosts=3, pages=50)
OPTIONS = Options(scope="host", depth_limit=4, exclude=("7$",), reader_version=READER_VERSION)
SEEDS = list({url.split("/")[2]: url for url in GRAPH.links if url not in GRAPH.failures}.values())[:2]


@pytest.fixture(autouse=True)
def small(monkeypatch):
    shrink(monkeypatch)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A job that was killed half way, and the same job finished."""
    half, whole = tmp_path_factory.mktemp("half"), tmp_path_factory.mktemp("whole")
    with pytest.MonkeyPatch.context() as monkeypatch:
        shrink(monkeypatch)
        for job in (half, whole):
            add(job, SEEDS)
        crawl(whole, GRAPH, OPTIONS)
        crawl(half, GRAPH, OPTIONS, Limits(max_pages=12), stream_size=4000)
        crawl(half, GRAPH, on_step=lambda plan, reports: reports > 5 and (plan.job.commit() or "crash"))
    return half, whole


@pytest.fixture
def job(made, tmp_path):
    return shutil.copytree(made[0], tmp_path / "job")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != "lock"}


def harm(path, how, rng):
    data = path.read_bytes()
    at = rng.randrange(len(data) // 8 + 10, len(data)) if len(data) > 20 else 0
    if how == "remove":
        path.unlink()
    elif how == "cut":
        path.write_bytes(data[:at])
    else:
        path.write_bytes(data[:at] + b"\xaa" * 30 + data[at + 30 :])


def stored(job):
    pieces = (piece for path in job.glob("streams/*") for piece in scan(path, path.stat().st_size))
    return {piece.url for piece in pieces if piece.kind == "response"}


def outcome(job):
    return {url: (entry.state, entry.reason, entry.depth) for url, entry in entries(job).items()}


def check_repaired(job, whole, sound):
    assert problems(job) == []
    assert fetched(job) == sound
    assert read_manifest(job).options == OPTIONS
    assert not sound & crawl(job, GRAPH).requests.keys()
    assert outcome(job) == outcome(whole)
    assert Counter(r.url for r in records(job) if r.type == "response") == Counter(fetched(whole))
    assert problems(job) == []


KINDS = ["job.json", "known/*", "links/*", "journal/*", "streams/*"]


@pytest.mark.parametrize("how", ["remove", "cut", "overwrite"])
@pytest.mark.parametrize("kind", KINDS)
def test_damage_to_any_one_file_is_named_and_repaired(made, tmp_path, kind, how):
    for number, original in enumerate(sorted(made[0].glob(kind))):
        job, name = shutil.copytree(made[0], tmp_path / str(number)), original.relative_to(made[0])
        harm(job / name, how, random.Random(number))
        before, sound = contents(job), stored(job)
        if kind == "journal/*" and how != "remove" and not problems(job):
            sound = fetched(job)  # its last group is lost, just as in a crash
        else:
            assert any(problem.startswith(str(name)) for problem in problems(job))
        assert contents(job) == before
        repair(job)
        assert set(before.values()) <= set(contents(job).values())
        check_repaired(job, made[1], sound)


@pytest.mark.parametrize("number", range(12))
def test_damage_to_many_files_is_repaired(made, job, number):
    rng = random.Random(number)
    for path in [path for kind in KINDS for path in sorted(job.glob(kind)) if rng.random() < 0.5]:
        harm(path, rng.choice(["remove", "cut", "overwrite"]), rng)
    sound = stored(job)
    repair(job)
    add(job, SEEDS)
    check_repaired(job, made[1], sound)


def test_the_streams_alone_are_enough(made, job):
    sound = stored(job)
    for name in ("known", "links", "journal"):
        shutil.rmtree(job / name)
    for name in ("job.json", "options.json"):
        (job / name).unlink()
    done = repair(job)
    assert (done.options_lost, done.pages_reread, done.urls_lost) == (True, len(sound), None)
    assert not sound & crawl(job, GRAPH, OPTIONS).requests.keys()
    assert outcome(job) == outcome(made[1])


def test_a_rebuilt_list_is_the_list_that_was_lost(job):
    before = outcome(job)
    shutil.rmtree(job / "known")
    done = repair(job)
    assert outcome(job) == before
    assert (done.urls_lost, done.visits_lost, done.pages_to_refetch) == (0, 0, 0)


def test_what_is_sound_of_an_inbox_file_is_taken_in(job):
    add(job, seeds := [f"http://192.0.2.9/{n:02}" for n in range(40)])
    (path,) = job.glob("inbox/*")
    path.write_bytes(path.read_bytes()[:20] + b"\xaa" + path.read_bytes()[21:-3])
    assert problems(job)[0].startswith("inbox/")
    assert repair(job).seed_lists_damaged == 1
    assert entries(job).keys() & seeds == set(seeds[8:])
    assert problems(job) == []


def test_an_old_manifest_put_back_is_refused_and_repaired(made, job):
    old = (job / "job.json").read_bytes()
    crawl(job, GRAPH, limits=Limits(max_pages=3))
    (job / "job.json").write_bytes(old)
    with pytest.raises(Damaged):
        JobWriter(job)
    sound = stored(job)
    repair(job)
    check_repaired(job, made[1], sound)


@pytest.mark.parametrize(
    ("urls", "said"), [(["b", "a"], "out of order"), (["a"], "its tally"), (["a"], "lacks visits")]
)
def test_a_list_with_sound_checksums_and_wrong_contents_is_found(job, urls, said):
    with ListWriter(job / "known" / "00000099.list") as writer:
        writer.add([f"http://192.0.2.1/{url}" for url in urls], to_rows(Entry() for _ in urls))
    write_manifest(job, replace(read_manifest(job), known=["00000099.list"]))
    assert any(said in problem for problem in problems(job))


def test_a_stray_stream_is_named_and_put_aside(job):
    (job / "streams" / "other.warc.gz").write_bytes(b"other")
    assert problems(job) == ["streams/other.warc.gz: it is a stray: job.json does not name it"]
    assert (repair(job).aside / "streams" / "other.warc.gz").read_bytes() == b"other"


def test_a_sound_job_is_left_as_it_is(job):
    before = contents(job)
    assert repair(job).aside is None
    assert contents(job) == before


def test_a_job_in_use_a_newer_job_and_a_plain_folder_are_refused(job, tmp_path):
    with closing(JobWriter(job)), pytest.raises(JobInUse):
        repair(job)
    manifest = job / "job.json"
    manifest.write_text(manifest.read_text().replace('"format_version": 2', '"format_version": 999'))
    with pytest.raises(NewerFormat):
        repair(job)
    with pytest.raises(BadInput):
        repair(tmp_path)
    assert list(tmp_path.iterdir()) == [job]


@pytest.fixture
def tiny(tmp_path):
    """A damaged job of two pages, one of whose records is sound."""
    job, urls = tmp_path / "disk" / "job", ["http://192.0.2.1/a", "http://192.0.2.1/b"]
    add(job, urls[:1])
    crawl(job, Graph({urls[0]: (urls[1],), urls[1]: ()}))
    (stream,) = job.glob("streams/*")
    stream.write_bytes(stream.read_bytes()[:-400])
    return job


@pytest.mark.parametrize(("faults", "least"), [(kills, 50), (power_cuts, 20)])
def test_a_repair_cut_short_at_any_step_is_finished_by_the_next(tiny, tmp_path, faults, least):
    originals = set(contents(tiny).values())
    images = faults(tiny.parent, lambda _: repair(tiny))
    assert len(images) > least
    for number, image in enumerate(images):
        job = restore(image, tmp_path / str(number)) / "job"
        if (job / "repaired").exists():
            with pytest.raises(Damaged, match="repair of it has not finished"):
                JobWriter(job)
        repair(job)
        assert problems(job) == []
        assert fetched(job) == {"http://192.0.2.1/a"} and len(entries(job)) == 2
        assert originals <= set(contents(job).values())
