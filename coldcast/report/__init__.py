"""What planners open: the workbook and the page, both made from one survey of the engines."""
