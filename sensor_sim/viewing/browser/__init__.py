"""A run or a bag, shown in a web browser.

A *source* (`live/`, `replay/`) puts messages into an inbox, which keeps only the newest. The page's own thread
(`page.py`) empties it for each frame, and has the `displays/` draw them in the `world/`. What the `panels/` command
goes back to the stepping thread as requests.
"""
