- insert:
    - id: toolgate
      name: dsh-toolgate
