"""Tasks under the names that MAML++ code uses: `teacher_language`."""

from collections import defaultdict

from episodic.corpus.corpus import Corpus
from episodic.errors import DataError, EpisodicError, listed, unknown
from episodic.schema.names import split_name


class TaskName(str):
    """A task's name that remembers its split, since callers pass bare names back in."""

    split_name: str
    task: str


class TaskNames:
    """Gives out the names of a corpus's tasks, and looks them up in any spelling."""

    def __init__(self, corpus: Corpus) -> None:
        self.by_split: dict[str, dict[str, TaskName]] = {split: {} for split in corpus.splits}
        self._by_spelling: defaultdict[str, set[str]] = defaultdict(set)
        task_by_name: dict[str, str] = {}
        present = {split: set(corpus.tasks(split)) for split in corpus.splits}
        for task in corpus.view.store.tasks:
            parts = [task.teacher or "", task.language or ""]
            # Callers split the name in two on "_", so there must be exactly one.
            dashed = [part.replace("_", "-") for part in parts]
            mamlpp_name = "_".join(dashed)
            if task_by_name.setdefault(mamlpp_name, task.name) != task.name:
                raise DataError(
                    f"The tasks {task_by_name[mamlpp_name]!r} and {task.name!r} would both be "
                    f"named {mamlpp_name!r}. Rename one of their folders."
                )
            for spelling in (parts, filter(None, parts), filter(None, dashed)):
                self._by_spelling["_".join(spelling)].add(task.name)
            for split in corpus.splits:
                if task.name in present[split]:
                    name = self.by_split[split][task.name] = TaskName(mamlpp_name)
                    name.split_name, name.task = split, task.name
        # An exact name wins over another task's loose spelling.
        self._by_spelling.update(
            {mamlpp_name: {task} for mamlpp_name, task in task_by_name.items()}
        )
        self._by_spelling.update({task: {task} for task in task_by_name.values()})
        self._names = list(task_by_name)

    def find(self, name: str) -> TaskName:
        """Return the task meant by `name`, in the split it names, else in val, test or train."""
        splits = [name.split_name] if isinstance(name, TaskName) else []
        prefix, _, rest = name.partition("/")
        if rest and name not in self._by_spelling and split_name(prefix) in self.by_split:
            splits, name = [split_name(prefix)], rest
        tasks = self._by_spelling.get(name, set())
        if len(tasks) > 1:
            raise EpisodicError(
                f"{name!r} could be any of {listed(sorted(tasks))}. Use one of those."
            )
        for split in splits or ("val", "test", "train"):
            for task in tasks & self.by_split.get(split, {}).keys():
                return self.by_split[split][task]
        known = self.by_split.get(splits[0], {}).values() if splits else self._names
        raise EpisodicError(unknown(f"{splits[0]} task" if splits else "task", name, known))
