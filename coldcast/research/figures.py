"""Figures as files."""

from io import BytesIO

from matplotlib.figure import Figure


def png(figure: Figure) -> bytes:
    figure.savefig(image := BytesIO(), format="png")
    return image.getvalue()
