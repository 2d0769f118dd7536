"""The page as a value, for Python and notebooks."""

from html import escape

FRAME_HEIGHT = 800  # Pixels. Without a script, a frame cannot grow to fit its page.


class Report(str):
    """The page's HTML."""

    def __repr__(self) -> str:
        return f"<daskclust report: {len(self):,} characters of HTML>"

    def _repr_html_(self) -> str:
        """In a frame, so that the page's styles and the notebook's leave each other alone."""
        page = self.replace('href="#', 'href="about:srcdoc#')  # Or a link would load the notebook into the frame.
        style = f"width:100%;height:{FRAME_HEIGHT}px;border:0"
        return f'<iframe sandbox title="Report" style="{style}" srcdoc="{escape(page)}"></iframe>'
