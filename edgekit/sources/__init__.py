"""Photos and video, as frames with their time and place."""
