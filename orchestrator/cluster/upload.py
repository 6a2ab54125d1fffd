"""What goes to the supervisor beside the commits: the files that are read from the work tree, and hidden tests."""

import shutil
from pathlib import Path

from pydantic import BaseModel

from orchestrator.checkout import REMOTE, Checkout
from orchestrator.config.hidden import HiddenFile, hidden_folder
from orchestrator.config.load import CONFIG_FILE, load_config
from orchestrator.config.mcp import MCP_FILE
from orchestrator.config.proposal import PROPOSAL_FILE
from orchestrator.config.schema import Config
from orchestrator.errors import SetupError
from orchestrator.journal.store import read_state
from orchestrator.project import Project


class Upload(BaseModel, ser_json_bytes="base64", val_json_bytes="base64"):
    branch: str
    commit: str | None
    files: dict[str, bytes | None]  # those that the commit does not have as they are
    hidden: tuple[HiddenFile, ...]

    @classmethod
    def of(cls, checkout: Checkout, config: Config, hidden: tuple[HiddenFile, ...]) -> "Upload":
        files = {
            path: file.read_bytes() if file.is_file() else None
            for path in (CONFIG_FILE, MCP_FILE, PROPOSAL_FILE, *config.read_in_place)
            if (file := checkout.root / path).is_symlink() or not file.exists() or checkout.differs_from_head(path)
        }
        return cls(branch=checkout.branch(), commit=checkout.head(), files=files, hidden=hidden)

    def unpack(self, checkout: Checkout) -> None:
        """Makes the supervisor's work tree what the user's is. A run that is up takes that as an edit."""
        self._check_it_is_the_same_repository(checkout)
        if self.commit:
            checkout.git.checkout("--quiet", "--force", "--ignore-other-worktrees", "-B", self.branch, self.commit)
        else:
            checkout.git.symbolic_ref("HEAD", f"refs/heads/{self.branch}")
        for path, content in self.files.items():
            _write(checkout.root / path, content)
        checkout.git.fetch("--quiet", REMOTE, with_exceptions=False)  # which shows what the user has pulled
        if folder := hidden_folder(checkout.root, load_config(checkout.root)):
            shutil.rmtree(folder, ignore_errors=True)
            for file in self.hidden:
                _write(folder / file.path, file.content)
                (folder / file.path).chmod(0o755 if file.is_executable else 0o644)

    def _check_it_is_the_same_repository(self, checkout: Checkout) -> None:
        is_related = self.commit and checkout.git.merge_base("HEAD", self.commit, with_exceptions=False)
        if checkout.head() and not is_related and read_state(Project.at(checkout.root).journal).git.landings:
            raise SetupError(
                "this deployment holds the run of another repository. Set another `sandbox.kubernetes.namespace`, "
                "or `swarm clean --all` from that repository."
            )


def _write(file: Path, content: bytes | None) -> None:
    if file.is_symlink() or file.is_file():
        file.unlink()
    if content is not None:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
