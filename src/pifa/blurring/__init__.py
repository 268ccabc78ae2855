"""Hiding the heads in photos and videos.

- `heads` finds what to hide, and `stretches` extends that through a video's time.
- `covers` hides it, in an array of any type.
- `images` and `videos` write a file's copy, and `files` chooses between them. A video's
  pictures go through `encoding`, and its `sound` is copied.
"""
