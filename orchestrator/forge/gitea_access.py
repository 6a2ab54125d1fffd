"""Who can push to a repository on Gitea. No one route says so.

The route for a user's permission answers only administrators, and leaves out teams. The list of assignees is open
to all, and has every writer, but also the members of teams that cannot push.
"""

from urllib.parse import quote

from orchestrator.config.forge import ForgeSettings
from orchestrator.forge.rest import ApiRecord, RestClient, unless_refused

_WRITERS = ("write", "admin", "owner")


class _Account(ApiRecord):
    login: str


class _Permission(ApiRecord):
    permission: str


class _Team(ApiRecord):
    id: int
    permission: str = ""
    units_map: dict[str, str] | None = None

    @property
    def is_admin(self) -> bool:
        return self.permission in ("admin", "owner")

    @property
    def can_push(self) -> bool:
        return self.is_admin or (self.units_map or {}).get("repo.code") in _WRITERS


def can_push(api: RestClient, settings: ForgeSettings, user: str) -> bool:
    repo, name = f"/repos/{settings.repo}", quote(user, safe="")
    own = unless_refused((403,), lambda: api.get(_Permission, f"{repo}/collaborators/{name}/permission"))
    if own and own.permission in _WRITERS:
        return True
    if user.lower() not in (each.login.lower() for each in api.get(list[_Account], f"{repo}/assignees")):
        return False
    teams = unless_refused((405,), lambda: api.get(list[_Team], f"{repo}/teams")) or []  # only organizations have any
    if all(team.can_push for team in teams):
        return True
    answers = [_is_member(api, team, name) for team in teams if team.can_push and not (own and team.is_admin)]
    if any(answers) or (own and None not in answers):
        return any(answers)
    raise api.error(
        f"does not tell whether {api.quoted(user)} can write. Give ${settings.token_env} the scope read:organization,"
        f" and make its account an administrator of {settings.repo} and a member of each team that can write to it."
    )


def _is_member(api: RestClient, team: _Team, name: str) -> bool | None:
    """None if the token cannot see into the team."""
    if not unless_refused((403, 404), lambda: api.get(_Team, f"/teams/{team.id}")):
        return None
    return unless_refused((404,), lambda: api.get(_Account, f"/teams/{team.id}/members/{name}")) is not None
