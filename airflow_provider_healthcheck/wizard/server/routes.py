"""The wizard's pages and REST calls, and who may use them."""

import hashlib
import json
import re
from functools import cache
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response, status
from fastapi.responses import HTMLResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from airflow_provider_healthcheck._airflow.permissions import COOKIE_NAME_JWT_TOKEN, SessionDep, SignedIn
from airflow_provider_healthcheck.alerts.server.channels import ChannelTest, send_test
from airflow_provider_healthcheck.board.rendering import Page, PageDep
from airflow_provider_healthcheck.board.requests import ActingDep, NowDep, ViewerDep, require
from airflow_provider_healthcheck.config import configured_allowlist
from airflow_provider_healthcheck.events.server.requests import NotFoundError, Text
from airflow_provider_healthcheck.feeds.declarations.feed import Feed
from airflow_provider_healthcheck.feeds.declarations.json_schema import feed_json_schema
from airflow_provider_healthcheck.feeds.declarations.stages import LOADERS_READY_WITHIN
from airflow_provider_healthcheck.feeds.declarations.structure import Structure
from airflow_provider_healthcheck.feeds.declarations.yaml_files import LARGEST_FILE, write_document
from airflow_provider_healthcheck.feeds.proposal.controls import UnreadableSamplesError
from airflow_provider_healthcheck.feeds.schedules.zones import place_zones
from airflow_provider_healthcheck.feeds.server.versions import UNRESOLVED_FOR
from airflow_provider_healthcheck.models import Record, list_problems
from airflow_provider_healthcheck.server.actions import Acting, Done, RefusedError
from airflow_provider_healthcheck.units import format_duration
from airflow_provider_healthcheck.wizard.changes import Conflict, Editor, merge
from airflow_provider_healthcheck.wizard.drafts import (
    Draft,
    DraftReview,
    FieldProblem,
    read_draft,
    review_draft,
    to_draft,
)
from airflow_provider_healthcheck.wizard.samples import LARGEST_SAMPLE, SampleReading, read_sample
from airflow_provider_healthcheck.wizard.server.publications import (
    MoveRequest,
    Publication,
    move_to_code,
    publish_feed,
    was_ever_watched,
)
from airflow_provider_healthcheck.wizard.server.setups import (
    Setup,
    find_setup,
    published_setups,
    rivals,
    why_name_is_taken,
)

_LARGEST_DRAFT = LARGEST_FILE // 10
api = APIRouter(prefix="/setup", tags=["Setting up feeds"])
pages = APIRouter(prefix="/setup")
_NEW_DRAFT: Draft = {"schedule": "Every day at 6:00 AM"}


def may_see(viewer: SignedIn, setup: Setup) -> bool:
    """Until its DAG exists, a published feed is only an entry in a Variable."""
    if setup.is_published and not setup.dag_exists:
        return viewer.may_edit_variables()
    return setup.dag_id in viewer.dag_ids


def may_republish(viewer: SignedIn, setup: Setup) -> bool:
    return setup.is_published and viewer.may_edit_variables() and viewer.may_edit(setup.dag_id)


def _publisher(viewer: ViewerDep) -> SignedIn:
    require(viewer.may_edit_variables(), "edit Variables")
    return viewer


def _setup(name: Text, session: SessionDep, viewer: ViewerDep) -> Setup:
    setup = find_setup(session, name)
    if setup is None or not may_see(viewer, setup):
        raise NotFoundError(f"There is no declared feed named {name!r}.")
    return setup


PublisherDep = Annotated[SignedIn, Depends(_publisher)]
SetupDep = Annotated[Setup, Depends(_setup)]


def _bounded(draft: Draft) -> Draft:
    text = json.dumps(draft, ensure_ascii=False)
    if re.search(r"\\u0000|[\ud800-\udfff]", text):
        raise ValueError("Text cannot hold a NUL or a broken character.")
    if len(text.encode()) > _LARGEST_DRAFT:
        raise ValueError(f"A published feed may take up to {_LARGEST_DRAFT:,} bytes.")
    return draft


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")


class DraftRequest(_Request):
    feed: Annotated[Draft, AfterValidator(_bounded)]
    based_on: int = 0
    """The version that the edit began from; 0 for a new feed."""
    note: Text = ""


class MergeRequest(_Request):
    feed: Annotated[Draft, AfterValidator(_bounded)]
    based_on: int
    keep: Editor = "theirs"
    """Whose value stands where both changed one key."""


class Merged(Record):
    feed: Draft
    based_on: int
    versions: list[Publication]
    """Those published since the edit began, oldest first."""
    conflicts: list[Conflict]


class RestoreRequest(_Request):
    version: int
    based_on: int


class ChannelRequest(_Request):
    channel: Text


@api.get("/feed-schema")
def get_feed_schema() -> dict[str, Any]:
    """The JSON Schema of a feed."""
    return feed_json_schema()


@api.post("/check")
def check_draft(request: DraftRequest, publisher: PublisherDep, now: NowDep) -> DraftReview:
    """Everything that is wrong with a draft, and its schedule's description and next slots. Nothing is stored."""
    past = None if was_ever_watched(publisher.session, _name(request)) else UNRESOLVED_FOR
    review = review_draft(request.feed, configured_allowlist(), now, _base(request, publisher), past=past)
    return review.model_copy(update={"problems": [*review.problems, *_name_problems(request, publisher)]})


async def _sample(request: Request, _publisher: PublisherDep) -> bytes:
    problem = f"A sample may have up to {LARGEST_SAMPLE:,} bytes. Send a smaller delivery, or the first rows of one."
    content = bytearray()
    async for piece in request.stream():
        content += piece
        if len(content) > LARGEST_SAMPLE:
            raise HTTPException(status.HTTP_413_CONTENT_TOO_LARGE, problem)
    return bytes(content)


@api.post("/sample", responses={413: {"description": "The file is too large."}})
def read_sample_file(
    content: Annotated[bytes, Depends(_sample)],
    name: Annotated[Text, Query(description="The file's name, which gives its format.")],
    structure: Annotated[Text, Query(description="A feed's `structure`, as JSON, for how to read the file.")] = "{}",
) -> SampleReading:
    """The format and columns of the file that is the request's body. Nothing is stored."""
    try:
        return read_sample(name, content, Structure.model_validate_json(structure))
    except ValidationError as error:
        problem = " ".join(": ".join(map(str, [*key[-1:], text])) for key, text in list_problems(error))
    except UnreadableSamplesError as error:
        problem = str(error)
    raise HTTPException(status.HTTP_422_UNPROCESSABLE_CONTENT, problem)


@api.post("/feeds", responses={409: {"description": "Someone else has published a newer version."}})
def publish(request: DraftRequest, publisher: PublisherDep, acting: ActingDep) -> Publication:
    """Publish a new feed, or a new version of one. It takes the right to edit Variables and the feed's DAG."""
    return _publish(request, publisher, acting)


@api.get("/feeds/{name}")
def get_setup(setup: SetupDep) -> Setup:
    """A feed's declaration, with every published version, its author and its differences."""
    return setup


@api.get("/feeds/{name}/yaml", response_class=Response)
def export_yaml(setup: SetupDep) -> Response:
    """Any declared feed, as a file that `load_feeds` reads."""
    download = {"Content-Disposition": f'attachment; filename="{setup.name}.yaml"'}
    return Response(write_document(json.loads(setup.declaration)), media_type="application/yaml", headers=download)


@api.post("/feeds/{name}/merge")
def merge_draft(request: MergeRequest, setup: SetupDep, publisher: PublisherDep, now: NowDep) -> Merged:
    """A draft joined with every version that was published while it was being edited. Nothing is stored."""
    if not setup.is_published:
        raise RefusedError(f"{setup.name} is declared in code. Change it there.")
    base = _version(setup, request.based_on).declaration
    mine = _valid(*read_draft(request.feed, configured_allowlist(), now, base))
    merged, conflicts = merge(base, mine.to_json(), setup.declaration, request.keep)
    since = [version for version in reversed(setup.versions) if version.version > request.based_on]
    return Merged(feed=to_draft(merged), based_on=setup.versions[0].version, versions=since, conflicts=conflicts)


@api.post("/feeds/{name}/restore")
def restore(request: RestoreRequest, setup: SetupDep, publisher: PublisherDep, acting: ActingDep) -> Publication:
    """Publish an earlier version again, as a new one. The feed stays switched on or off, as it is now."""
    draft, note = _restored(setup, request.version), f"Restored version {request.version}."
    return _publish(DraftRequest(feed=draft, based_on=request.based_on, note=note), publisher, acting)


@api.post("/feeds/{name}/move", responses={409: {"description": "No code declares the feed yet."}})
def move(request: MoveRequest, setup: SetupDep, publisher: PublisherDep, acting: ActingDep) -> Done:
    """Leave a published feed to the code that also declares it, under the same name and with its history."""
    require(publisher.may_edit(setup.dag_id), f"edit the DAG {setup.dag_id}")
    if not setup.is_published:
        raise RefusedError(f"{setup.name} is already left to code.")
    if not setup.also_in_code:
        raise RefusedError(
            f"Airflow has not seen {setup.name} in code, so nothing would watch it. Export its YAML, deploy that in a "
            "folder that load_feeds reads, and try again in a minute."
        )
    move_to_code(acting, setup.name, request)
    return Done(message="The feed is no longer published. Its code takes over when Airflow next parses it.")


@api.post("/test-alert")
def send_test_alert(request: ChannelRequest, _publisher: PublisherDep) -> ChannelTest:
    """Send a test message to one of the listed channels."""
    if problem := configured_allowlist().channel_problem(request.channel):
        raise RefusedError(problem)
    return send_test(request.channel)


def _publish(request: DraftRequest, publisher: SignedIn, acting: Acting) -> Publication:
    feed, problems = read_draft(request.feed, configured_allowlist(), acting.now, _base(request, publisher))
    feed = _valid(feed, problems + _name_problems(request, publisher))
    require(publisher.may_edit(feed.name), f"edit the DAG {feed.name}")
    return publish_feed(acting, feed, based_on=request.based_on, note=request.note)


def _valid(feed: Feed | None, problems: list[FieldProblem]) -> Feed:
    if feed is None or problems:
        raise HTTPException(status.HTTP_422_UNPROCESSABLE_CONTENT, [problem.model_dump() for problem in problems])
    return feed


def _name(request: DraftRequest) -> str:
    return str(request.feed.get("name", ""))


def _name_problems(request: DraftRequest, publisher: SignedIn) -> list[FieldProblem]:
    taken = not request.based_on and why_name_is_taken(publisher.session, _name(request), publisher.may_edit)
    return [FieldProblem(key="name", message=taken)] if taken else []


def _base(request: DraftRequest, publisher: SignedIn) -> str | None:
    """The declaration that an edit began from."""
    setup = find_setup(publisher.session, _name(request)) if request.based_on else None
    versions = setup.versions if setup and may_see(publisher, setup) else []
    return next((version.declaration for version in versions if version.version == request.based_on), None)


def _version(setup: Setup, number: int) -> Publication:
    for version in setup.versions:
        if version.version == number:
            return version
    raise NotFoundError(f"The feed has no published version {number}.")


def _restored(setup: Setup, number: int) -> Draft:
    draft = to_draft(_version(setup, number).declaration)
    draft.pop("active", None)
    return draft if setup.given["active"] else draft | {"active": False}


@pages.get("")
def published_feeds(page: PageDep) -> HTMLResponse:
    setups = [setup for setup in published_setups(page.viewer.session) if may_see(page.viewer, setup)]
    may_publish = page.viewer.may_edit_variables()
    return page.whole("wizard/list.html", setups=setups, may_publish=may_publish, allowlist=configured_allowlist())


@pages.get("/new")
def new_feed(page: PageDep, _publisher: PublisherDep) -> HTMLResponse:
    return _wizard(page, _NEW_DRAFT, None, editable=True)


@pages.get("/feeds/{name}")
def feed_settings(page: PageDep, setup: SetupDep, restore: int | None = None) -> HTMLResponse:
    editable = may_republish(page.viewer, setup)
    restored = {"version": restore, "draft": _restored(setup, restore)} if restore and editable else None
    return _wizard(page, to_draft(setup.declaration), setup, editable=editable, restored=restored)


def _wizard(
    page: Page, draft: Draft, setup: Setup | None, *, editable: bool, restored: dict[str, Any] | None = None
) -> HTMLResponse:
    allowlist = configured_allowlist()
    form = {
        "draft": draft,
        "basedOn": setup.versions[0].version if setup and setup.is_published else 0,
        "editable": editable,
        "restored": restored,
        # Only those who may publish are told what else could be used.
        "allowlist": allowlist.model_dump() if editable else {"roots": [], "connections": [], "channels": []},
        **_constants(),
    }
    found = rivals(page.viewer.session, setup) if setup and setup.also_in_code else []
    return page.whole(
        "wizard/wizard.html",
        form=form,
        setup=setup,
        editable=editable,
        allowlist=allowlist,
        rivals=[rival for rival in found if rival.dag_id in page.viewer.dag_ids],
        sign_in=_sign_in(page),
    )


def _sign_in(page: Page) -> str:
    """Tells one sign-in from the next, without giving its token to the page."""
    token = page.request.cookies.get(COOKIE_NAME_JWT_TOKEN, "")
    return hashlib.sha256(f"{page.viewer.name} {token}".encode()).hexdigest()[:16]


@cache
def _constants() -> dict[str, Any]:
    schema = feed_json_schema()
    # As lists, because JSON in a page has its keys sorted and the form follows each model's own order.
    models = {name: list(model["properties"].items()) for name, model in {"Feed": schema, **schema["$defs"]}.items()}
    return {
        "models": models,
        "zones": place_zones(),
        "largestSample": LARGEST_SAMPLE,
        "readyWithin": format_duration(LOADERS_READY_WITHIN),
    }
