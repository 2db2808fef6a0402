"""What each group of rules is told, and how it reports."""


class Rules:
    """Each method is called once the Life shows the change. A new object is its own `old`."""

    def __init__(self, checker):
        self.checker, self.witnessed = checker, checker.witnessed

    def require(self, ok, rule, life, what):
        if not ok and (line := f"{rule}: {life.name}: {what}") not in self.checker.violations:
            self.checker.violations.append(line)

    def wrapper_changed(self, life, old):
        pass

    def run_began(self, life):
        """It is new, or its rerun has begun."""

    def attempt_began(self, life, last):
        pass

    def workload_changed(self, life, change, old, new):
        pass

    def object_changed(self, life, change, old, new):
        pass

    def removal_began(self, life, obj):
        pass

    def pod_ended(self, life, pod):
        pass

    def anything_changed(self, life):
        pass

    def time_passed(self, life, seconds, watched):
        pass

    def at_rest(self, life):
        """Every controller has done all that it can."""
