Feature_list:
  Generating_Empty_CQE: false
