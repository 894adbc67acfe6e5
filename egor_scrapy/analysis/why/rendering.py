"""What the browser made of one page, or why it was not given the page."""

from egor_scrapy.analysis.snapshot import Snapshot
from egor_scrapy.job.protocol.rendering import AGENT_SILENT, CREDENTIALS, SITE_MOVING
from egor_scrapy.job.store.entry import Entry
from egor_scrapy.rules.content_types import HTML_TYPES
from egor_scrapy.rules.left_out import SCRIPT_FILES, SCRIPT_POSTS
from egor_scrapy.rules.shapes import family_of
from egor_scrapy.rules.urls import host_of

_CAUSES = {
    SCRIPT_POSTS.name: "it is no GET, and --allow-post does not name it",
    CREDENTIALS: "it would be asked for with credentials or cookies that are not for this site",
    AGENT_SILENT: "the agent that owns its site was silent",
    SITE_MOVING: "its site was moving to another agent",
}


def rendering_in_words(job: Snapshot, key: str, entry: Entry) -> list[str]:
    if not (answer := job.answer(key, entry)):
        return []
    if (visit := answer[1]).for_script:
        return ["it was fetched for a page in the browser, and is no page itself"]
    if visit.rendered:
        words = "it was rendered" + (", which added something new to the job" if visit.gained else "")
        lacking, counts = visit.lacking or {}, visit.left_out or {}
        more = counts.get(SCRIPT_FILES.name, 0) + counts.get(SCRIPT_POSTS.name, 0) - len(lacking)
        return [
            words + (f", but read early: {visit.render_problem}" if visit.render_problem else ""),
            *(f"it did not get {url} ({_CAUSES.get(why, why)})" for url, why in lacking.items()),
            *[f"nor {more:,} more"] * (more > 0),
        ]
    if visit.render_problem:
        return [f"it is kept as it was sent, since rendering failed: {visit.render_problem}"]
    if (mode := job.options.render_of(host_of(visit.url))) == "off" or not (
        visit.holds_page and visit.type in HTML_TYPES
    ):
        return []
    if visit.is_static:
        return ["it was not rendered, as it has no scripts"]
    if mode == "always":
        return ["it has not been rendered yet"]
    return [
        f"it was not rendered, as pages like {family_of(key)} have not shown a need. --render always does"
    ]
