# DXPR on Boreas, within and across the drives that --dataset names.
radius: 5
across: true
