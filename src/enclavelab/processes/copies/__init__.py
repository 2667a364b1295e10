"""A throw-away copy of the machine's files, under the same paths. Start from `copy.py`.

It is an overlay in a namespace, so a file is copied only when it is opened for writing, to TMPDIR
or else /var/tmp. Disks, and the UNIX sockets and named pipes of programs outside the job, cannot be
reached. Unless root makes the copy, other users' files seem to be nobody's, and setuid programs
gain nothing. The network is the real one, unless the copy is asked to be offline.

The other modules run without site-packages: import only the standard library there.
"""
