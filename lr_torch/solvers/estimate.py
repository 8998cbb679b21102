"""What a fit without a penalty knows beyond its weights."""


class Estimate:
    pass
