"""A task list in Markdown: its tasks, and the edit that ticks one."""

from dataclasses import replace

from orchestrator.config.task_list.checklist_items import id_in, items_in
from orchestrator.config.task_list.checklist_order import link
from orchestrator.config.task_list.fields import Mistake, clean, paragraphs
from orchestrator.config.task_list.links import settled
from orchestrator.config.task_list.markdown import Markdown, all_boxes
from orchestrator.config.task_list.milestones import in_milestones
from orchestrator.config.task_list.source import Edit, Source


class Checklist:
    def __init__(self, source: Source, name: str) -> None:
        markdown = Markdown(source.text, id_in)
        if not markdown.boxes and any(line and not line.startswith("#") for line in markdown.prose):
            raise Mistake("it has no checkbox outside code and comments. Write each task as `- [ ] What to do`.")
        items = items_in(markdown)
        joints = link(items, markdown.prose)
        self._boxes = {item.draft.task.id: item.box for item in items}
        ticks = [source.text[slice(*box.span)] for box in all_boxes(markdown.boxes) if box.span and box.is_ticked]
        self._tick = "X" if 2 * ticks.count("X") > len(ticks) else "x"
        for draft in (item.draft for item in items if name):
            draft.task = replace(draft.task, context=paragraphs([draft.task.context, f"This is from {clean(name)}."]))
        self.tasks = in_milestones(settled([*(item.draft for item in items), *joints]))

    def edits(self, task_id: str, is_done: bool) -> list[Edit]:
        marks = self._boxes[task_id].marks if task_id in self._boxes else []
        return [Edit(*m.span, self._tick if is_done else " ") for m in marks if m.span and m.is_ticked != is_done]
