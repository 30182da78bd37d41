"""Local disks, buckets and servers behind one interface."""
