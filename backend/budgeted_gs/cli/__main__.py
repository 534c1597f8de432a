from budgeted_gs.cli import main

raise SystemExit(main())
