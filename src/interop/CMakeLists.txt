# Exchange with other libraries, through DLPack and Arrow.
