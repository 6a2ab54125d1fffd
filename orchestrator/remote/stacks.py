"""Sorts patches into branches, and finds which branch needs which."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from orchestrator.remote.patches import Patch
from orchestrator.upstream.repository import Merge, Repository


@dataclass(eq=False)
class Topic:
    """What one branch is to hold."""

    name: str
    patches: list[Patch] = field(default_factory=list)
    needs: list["Topic"] = field(default_factory=list)

    def below(self) -> list["Topic"]:
        """All that it needs, at any depth."""
        found, unseen = dict[Topic, None](), list(self.needs)
        while unseen:
            if (topic := unseen.pop()) not in found:
                found[topic] = None
                unseen += topic.needs
        return list(found)


class Stacks:
    def __init__(self, repository: Repository, onto: str, patches: Sequence[Patch]) -> None:
        self._repository, self._onto, self._patches = repository, repository.resolve(f"{onto}^{{tree}}") or "", patches
        self._places = {patch: number for number, patch in enumerate(patches)}
        self._applied: dict[tuple[str, Patch], Merge] = {}

    def topics(self, name_of: Callable[[Patch], str], declared: Callable[[Patch], Iterable[str]]) -> list[Topic]:
        """One needs those that its tasks depend on, and those without which it does not apply."""
        topics, holders = dict[str, Topic](), dict[Patch, Topic]()
        for patch in (patch for patch in self._patches if patch.owner):
            topic = topics.setdefault(name_of(patch), Topic(name_of(patch)))
            for needed in filter(None, map(topics.get, declared(patch))):
                topic.needs += [] if topic in (needed, *needed.below()) or needed in topic.below() else [needed]
            topic.patches.append(patch)
            while missing := self._missing(topic):
                if (holder := holders.setdefault(missing, topic)) is topic:
                    topic.patches.append(missing)
                elif topic not in holder.below():
                    topic.needs.append(holder)
                else:  # each needs the other, so the later one takes the patch
                    topic.patches.remove(patch)
                    (topic := holder).patches.append(patch)
            holders[patch] = topic
        return [topic for topic in topics.values() if topic.patches]

    def in_order(self, topics: Iterable[Topic]) -> list[Patch]:
        return sorted({patch for topic in topics for patch in topic.patches}, key=self._places.__getitem__)

    def replay(self, topics: Iterable[Topic]) -> tuple[Merge, Patch | None]:
        """The tree with their patches, or the first conflict and its patch."""
        merge = Merge(self._onto, ())
        for patch in self.in_order(topics):
            if (merge := self.apply(merge.tree, patch)).conflicts:
                return merge, patch
        return merge, None

    def apply(self, tree: str, patch: Patch) -> Merge:
        if (tree, patch) not in self._applied:
            self._applied[tree, patch] = self._repository.revert(tree, patch.after, patch.before)
        return self._applied[tree, patch]

    def _missing(self, topic: Topic) -> Patch | None:
        """The last of the others that changed a file in which the topic conflicts."""
        merge, stuck = self.replay(topics := [topic, *topic.below()])
        had, earlier = set(self.in_order(topics)), self._patches[: self._places[stuck]] if stuck else ()
        return next((p for p in reversed(earlier) if p not in had and not p.paths.isdisjoint(merge.conflicts)), None)
