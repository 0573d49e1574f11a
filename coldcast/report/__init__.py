"""What planners open: the workbook and the page, both made from one read model of the engines."""
