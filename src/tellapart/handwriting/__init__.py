"""From a page to lines, and from lines to text."""
