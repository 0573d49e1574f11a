"""Names that a page or a spreadsheet might take for code."""

HOSTILE = [
    "</script><img src=x onerror=\"document.title='changed'\">",
    "<!--<script>",
    "=1+1",
    "{=1+1}",
    "$data ${script} & \"q\" 'q' \\",
    "mailto:a",
]
