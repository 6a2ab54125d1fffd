"""A task list in Markdown: its tasks, and the edit that ticks one."""

from orchestrator.config.task_list.checklist_items import items_in
from orchestrator.config.task_list.checklist_order import link
from orchestrator.config.task_list.fields import Mistake
from orchestrator.config.task_list.links import settled
from orchestrator.config.task_list.markdown import Markdown, all_boxes
from orchestrator.config.task_list.milestones import in_milestones
from orchestrator.config.task_list.source import Edit, Source


class Checklist:
    def __init__(self, source: Source) -> None:
        markdown = Markdown(source.text)
        if not markdown.boxes and any(line and not line.startswith("#") for line in markdown.prose):
            raise Mistake("it has no checkbox outside code and comments. Write each task as `- [ ] What to do`.")
        items = items_in(markdown)
        joints = link(items, markdown.prose)
        self._spans = {item.draft.task.id: item.box.span for item in items}
        ticks = [source.text[slice(*box.span)] for box in all_boxes(markdown.boxes) if box.is_ticked]
        self._tick = "X" if 2 * ticks.count("X") > len(ticks) else "x"
        self.tasks = in_milestones(settled([*(item.draft for item in items), *joints]))

    def edits(self, task_id: str, is_done: bool) -> list[Edit]:
        return [Edit(*self._spans[task_id], self._tick if is_done else " ")] if task_id in self._spans else []
